package linode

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
	VPC   int
	Ports []corev1.ServicePort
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

type balancer struct {
	Balancer
	id, vpcConfig int
	ip            netip.Addr
	configs       []*config
}

type config struct {
	id       int
	port     corev1.ServicePort
	backends []*Node
}

// AddBalancer adds a NodeBalancer with no backends, and returns its Service.
func (c *Cloud) AddBalancer(settings Balancer) *corev1.Service {
	defer c.lock()()
	settings.Region = cmp.Or(settings.Region, Region)
	if settings.Ports == nil {
		settings.Ports = []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}}
	}
	b := &balancer{Balancer: settings, id: c.newID(), vpcConfig: c.newID(), ip: netip.AddrFrom4([4]byte{203, 0, 113, byte(10 + len(c.balancers))})}
	for _, port := range settings.Ports {
		b.configs = append(b.configs, &config{id: c.newID(), port: port})
	}
	c.balancers = append(c.balancers, b)
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: b.Service, UID: types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", b.id))},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: slices.Clone(b.Ports)},
		Status: corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{
			Ingress: []corev1.LoadBalancerIngress{{IP: b.ip.String(), Hostname: b.hostname()}},
		}},
	}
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
	n.ID, n.Weight, n.Mode = c.newID(), cmp.Or(n.Weight, 50), cmp.Or(n.Mode, "accept")
	if cfg.port.Protocol == corev1.ProtocolUDP {
		n.Mode = "none"
	}
	cfg.backends = append(cfg.backends, n)
}

func (c *Cloud) balancerOf(service string) *balancer {
	return first(c.balancers, func(b *balancer) bool { return b.Service == service })
}

func (b *balancer) hostname() string {
	return strings.ReplaceAll(b.ip.String(), ".", "-") + ".ip.linodeusercontent.com"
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
