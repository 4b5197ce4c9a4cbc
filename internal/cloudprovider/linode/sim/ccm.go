package linodesim

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const serviceAnnotation = "service.beta.kubernetes.io/linode-loadbalancer-"

// LoadBalancers is Linode's side of the in-memory CCM, with the habits of
// v0.9.7: each sync rebuilds every port, and fails as a whole if there is no
// Node or one has no usable address. It creates no NodeBalancer.
type LoadBalancers struct {
	cloud *Cloud
}

// LoadBalancers returns that of a CCM whose flags match the account's Reach.
func (c *Cloud) LoadBalancers() LoadBalancers { return LoadBalancers{c} }

// Reach says how NodeBalancers reach the cluster, which a real CCM's flags must match.
func (c *Cloud) Reach() Reach { return c.options.Reach }

// Ensure implements ccm.LoadBalancers.
func (l LoadBalancers) Ensure(service *corev1.Service, nodes []*machine.Node) error {
	return l.Update(service, nodes)
}

// Update implements ccm.LoadBalancers.
func (l LoadBalancers) Update(service *corev1.Service, nodes []*machine.Node) error {
	c := l.cloud
	defer c.lock()()
	b := first(c.balancers, func(b *balancer) bool { return b.belongsTo(service) })
	if b == nil {
		return errors.New("the Service has no NodeBalancer")
	}
	if len(nodes) == 0 {
		return errors.New("there are no Nodes")
	}
	b.configs = slices.DeleteFunc(b.configs, func(cfg *config) bool {
		return !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == cfg.port.Port })
	})
	for _, port := range service.Spec.Ports {
		if err := l.syncPort(b, port, l.reachOf(service), nodes); err != nil {
			return err
		}
	}
	return nil
}

func (b *balancer) belongsTo(service *corev1.Service) bool {
	if id, _ := strconv.Atoi(service.Annotations[serviceAnnotation+"nodebalancer-id"]); id != 0 {
		return b.id == id
	}
	ingress := service.Status.LoadBalancer.Ingress
	return len(ingress) > 0 && ingress[0].IP == b.ip.String()
}

func (l LoadBalancers) reachOf(service *corev1.Service) Reach {
	value, annotated := service.Annotations[serviceAnnotation+"enable-ipv6-backends"]
	ipv6, _ := strconv.ParseBool(value)
	switch {
	case ipv6:
		return ByIPv6
	case annotated && l.cloud.Reach() == ByIPv6:
		return ByPrivateIP
	}
	return l.cloud.Reach()
}

func (l LoadBalancers) syncPort(b *balancer, port corev1.ServicePort, reach Reach, nodes []*machine.Node) error {
	cfg := first(b.configs, func(cfg *config) bool { return cfg.port.Port == port.Port })
	if cfg == nil {
		cfg = &config{id: l.cloud.newID(), port: port}
		b.configs = append(b.configs, cfg)
	}
	settings := configSettings{Port: port.Port, Protocol: strings.ToLower(string(port.Protocol))}
	for _, node := range nodes {
		ip := backendIP(node, reach)
		if !ip.IsValid() {
			return fmt.Errorf("the Node %s has no usable address", node.Name)
		}
		n := &Node{Address: netip.AddrPortFrom(ip, uint16(port.NodePort)), Label: node.Name[:min(len(node.Name), 32)], Weight: 100}
		if reach == ByVPC {
			n.Subnet = subnetOf(VPC)
		}
		if old := first(cfg.backends, func(old *Node) bool { return old.Address == n.Address }); old != nil {
			n.ID = old.ID
		}
		settings.Nodes = append(settings.Nodes, n)
	}
	if refused := l.cloud.rebuild(b, cfg, settings); refused != nil {
		return errors.New(refused.reason)
	}
	return nil
}

// backendIP is zero for a Node that has no address of that kind.
func backendIP(node *machine.Node, reach Reach) netip.Addr {
	if reach == ByIPv6 {
		prefix, _ := netip.ParsePrefix(node.Annotations["node.k8s.linode.com/public-ipv6"])
		return prefix.Addr()
	}
	if private, err := netip.ParseAddr(node.Annotations["node.k8s.linode.com/private-ip"]); err == nil && reach == ByPrivateIP {
		return private
	}
	if len(node.InternalIPs) == 0 {
		return netip.Addr{}
	}
	return node.InternalIPs[0]
}
