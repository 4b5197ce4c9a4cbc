package linodesim

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Balancer describes the NodeBalancer of a Service. What is left out is chosen.
type Balancer struct {
	Service, Region string
	// VPC is zero for one that is attached to none.
	VPC int
	// Frontend, if set, is its address in the frontend subnet of that VPC.
	Frontend netip.Addr
	Ports    []corev1.ServicePort
}

// Node is a backend as the API shows it.
type Node struct {
	ID      int            `json:"id"`
	Address netip.AddrPort `json:"address"`
	Label   string         `json:"label"`
	Weight  int            `json:"weight"`
	Mode    string         `json:"mode"`
	// Subnet is set for a backend in a VPC.
	Subnet int `json:"subnet_id"`
}

const udp = "udp"

type balancer struct {
	Balancer
	id, vpcConfig, frontendConfig int
	// ip is its frontend address, and public the one in its host name.
	ip, public, ipv6 netip.Addr
	label            string
	tags             []string
	throttle         int
	configs          []*config
}

type config struct {
	id int
	// port has the Service's port, and the node port that Attach uses.
	port     corev1.ServicePort
	protocol string
	backends []*Node
}

// AddBalancer adds a NodeBalancer with no backends, and returns its Service.
func (c *Cloud) AddBalancer(settings Balancer) *corev1.Service {
	defer c.lock()()
	if settings.Ports == nil {
		settings.Ports = defaultPorts()
	}
	b := c.newBalancer(settings)
	for _, port := range settings.Ports {
		b.configs = append(b.configs, &config{id: c.newID(), port: port, protocol: strings.ToLower(string(port.Protocol))})
	}
	c.balancers = append(c.balancers, b)
	service := newService(b.Service, b.Ports)
	service.UID = types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", b.id))
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: b.ip.String(), Hostname: b.hostname()}}
	return service
}

func defaultPorts() []corev1.ServicePort {
	return []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}}
}

func newService(name string, ports []corev1.ServicePort) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: slices.Clone(ports)},
	}
}

func (c *Cloud) newBalancer(settings Balancer) *balancer {
	settings.Region = cmp.Or(settings.Region, Region)
	b := &balancer{Balancer: settings, id: c.newID(), vpcConfig: c.newID(), frontendConfig: c.newID(), tags: []string{"kubernetes"}}
	b.label = fmt.Sprintf("ccm-%x", b.id)
	b.public = netip.MustParseAddr("198.19.0.10")
	for slices.ContainsFunc(c.balancers, func(other *balancer) bool { return other.public == b.public }) {
		b.public = b.public.Next()
	}
	b.ip = cmp.Or(settings.Frontend, b.public)
	b.ipv6 = netip.MustParseAddr(fmt.Sprintf("2001:db8:b::%x", uint16(b.id)))
	return b
}

// Attach points each port of a Service's NodeBalancer at an IP, as the
// controller manager would, unless it already does.
func (c *Cloud) Attach(service string, ip netip.Addr, name string) {
	defer c.lock()()
	b := c.balancerOf(service)
	for _, cfg := range b.configs {
		n := &Node{Address: netip.AddrPortFrom(ip, uint16(cfg.port.NodePort)), Label: name[:min(len(name), 32)], Weight: 100}
		if ip.Is4() {
			n.Subnet = subnetOf(b.VPC)
		}
		if !slices.ContainsFunc(cfg.backends, func(other *Node) bool { return other.Address == n.Address }) {
			c.addBackend(cfg, n)
		}
	}
}

// Nodes returns the backends of a Service's NodeBalancer, port by port.
func (c *Cloud) Nodes(service string) []Node {
	defer c.lock()()
	var all []Node
	for _, cfg := range c.balancerOf(service).configs {
		for _, n := range cfg.backends {
			all = append(all, *n)
		}
	}
	return all
}

// EditNodes changes the backends of a Service's NodeBalancer from outside.
func (c *Cloud) EditNodes(service string, edit func(*Node)) {
	defer c.lock()()
	for _, cfg := range c.balancerOf(service).configs {
		for _, n := range cfg.backends {
			edit(n)
		}
	}
}

func (c *Cloud) addBackend(cfg *config, n *Node) {
	if n.ID == 0 {
		n.ID = c.newID()
	}
	n.Weight, n.Mode = cmp.Or(n.Weight, 50), cmp.Or(n.Mode, "accept")
	if cfg.protocol == udp {
		n.Mode = "none"
	}
	cfg.backends = append(cfg.backends, n)
}

// balancerOf gives an empty one for a Service that the CCM has yet to see.
func (c *Cloud) balancerOf(service string) *balancer {
	if service == c.awaited {
		return &balancer{}
	}
	return first(c.balancers, func(b *balancer) bool { return b.Service == service })
}

func (b *balancer) hostname() string {
	return strings.ReplaceAll(b.public.String(), ".", "-") + ".ip.linodeusercontent.com"
}

func (b *balancer) reaches(n *Node, i *instance) bool {
	ip := n.Address.Addr()
	if n.Subnet != 0 {
		return i.VPC == b.VPC && ip == i.VPCIP
	}
	return i.Region == b.Region && (ip == i.Private || ip == i.ipv6)
}

func (b *balancer) drop(matches func(*Node) bool) {
	for _, cfg := range b.configs {
		cfg.backends = slices.DeleteFunc(cfg.backends, matches)
	}
}

// ServiceOf returns the name under which a NodeBalancer was added.
func (c *Cloud) ServiceOf(id int) string {
	defer c.lock()()
	return first(c.balancers, func(b *balancer) bool { return b.id == id }).Service
}
