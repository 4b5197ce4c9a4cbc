package linode

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	"github.com/linode/linodego"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// The controller manager's annotations, on Services and on Nodes.
const (
	balancerIDAnnotation   = "service.beta.kubernetes.io/linode-loadbalancer-nodebalancer-id"
	ipv6BackendsAnnotation = "service.beta.kubernetes.io/linode-loadbalancer-enable-ipv6-backends"
	privateIPAnnotation    = "node.k8s.linode.com/private-ip"
	publicIPv6Annotation   = "node.k8s.linode.com/public-ipv6"
)

// NodeAnnotations returns those that the adapters read from a Node.
func NodeAnnotations() []string { return []string{privateIPAnnotation, publicIPv6Annotation} }

func (b balancers) Serving(ctx context.Context, services []*corev1.Service, hosts []cleanup.Host) ([]cleanup.Balancer, error) {
	if len(services) == 0 {
		return nil, nil
	}
	all, err := b.client.Balancers(ctx)
	if err != nil {
		return nil, err
	}
	var served []cleanup.Balancer
	for _, service := range services {
		balancer, ok := balancerOf(service, all)
		if !ok {
			continue
		}
		v, err := b.read(ctx, balancer, func(config linodego.NodeBalancerConfig) bool { return nodePort(service, config) != 0 })
		if err != nil {
			return nil, err
		}
		reach, err := b.reachOf(ctx, service, v)
		if err != nil {
			return nil, err
		}
		share := cleanup.Balancer{Service: service, ID: strconv.Itoa(balancer.ID), Name: text(balancer.Label), Backends: v.backends}
		for _, config := range v.configs {
			share.Pools = append(share.Pools, strconv.Itoa(config.ID))
			share.Wanted = append(share.Wanted, v.wanted(config, nodePort(service, config), reach, hosts)...)
		}
		served = append(served, share)
	}
	return served, nil
}

// balancerOf finds a Service's NodeBalancer as the controller manager does.
// Neither a label nor a tag proves whose it is.
func balancerOf(service *corev1.Service, all []linodego.NodeBalancer) (linodego.NodeBalancer, bool) {
	id, _ := strconv.Atoi(service.Annotations[balancerIDAnnotation])
	var matches []linodego.NodeBalancer
	for _, balancer := range all {
		if balancer.ID == id || id == 0 && publishes(service, balancer) {
			matches = append(matches, balancer)
		}
	}
	// Front ends in two VPCs can have the same address.
	if len(matches) != 1 {
		return linodego.NodeBalancer{}, false
	}
	return matches[0], true
}

func publishes(service *corev1.Service, balancer linodego.NodeBalancer) bool {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		// The host name is unique even where the address is not.
		if ingress.Hostname != "" && text(balancer.Hostname) != ingress.Hostname {
			return false
		}
		if ip, ok := parseIP(ingress.IP); ok {
			v4, _ := parseIP(text(balancer.IPv4))
			v6, _ := parseIP(text(balancer.IPv6))
			return ip == v4 || ip == v6
		}
		if ingress.Hostname != "" {
			return true
		}
	}
	return false
}

// nodePort is where a config should send traffic, or zero if it is not the Service's.
func nodePort(service *corev1.Service, config linodego.NodeBalancerConfig) uint16 {
	for _, port := range service.Spec.Ports {
		if int(port.Port) == config.Port && (port.Protocol == corev1.ProtocolUDP) == (config.Protocol == linodego.ProtocolUDP) {
			return uint16(port.NodePort) //nolint:gosec // A port fits.
		}
	}
	return 0
}

// reach is how a NodeBalancer gets to its nodes: by private address if neither is set.
type reach struct {
	ipv6 bool
	vpcs []linodego.NodeBalancerVPCConfig
}

// reachOf goes by the Service and then by the backends that are there, since
// the rest is in flags of the controller manager that nobody else can read.
func (b balancers) reachOf(ctx context.Context, service *corev1.Service, v *view) (reach, error) {
	choice, chosen := service.Annotations[ipv6BackendsAnnotation]
	ipv6, _ := strconv.ParseBool(choice)
	hasIPv4 := slices.ContainsFunc(v.backends, func(backend cleanup.Backend) bool { return backend.Address.IP.Is4() })
	switch {
	case ipv6, !chosen && !hasIPv4 && len(v.backends) > 0:
		return reach{ipv6: true}, nil
	case hasIPv4:
		return reach{vpcs: v.vpcs}, nil
	}
	vpcs, err := b.client.BalancerVPCs(ctx, v.balancer.ID)
	if fault.Is(err, fault.NotFound) {
		return reach{}, nil
	}
	return reach{vpcs: vpcs}, err
}

// wanted leaves out a host that lacks the address which its Node claims.
func (v *view) wanted(config linodego.NodeBalancerConfig, port uint16, reach reach, hosts []cleanup.Host) []cleanup.Backend {
	var backends []cleanup.Backend
	for _, host := range hosts {
		ip := reach.addressOf(host.Node)
		var vpc *linodego.NodeBalancerVPCConfig
		for i, attached := range reach.vpcs {
			if slices.Contains(host.Machine.Addresses, vpcAddress(v.balancer.Region, attached.VPCID, ip)) {
				vpc = &reach.vpcs[i]
				break
			}
		}
		node := linodego.NodeBalancerNode{Label: labelOf(host.Node.Name), Weight: 100, Mode: linodego.ModeAccept}
		if backend := v.backend(config, node, netip.AddrPortFrom(ip, port), vpc); slices.Contains(host.Machine.Addresses, backend.Address) {
			backends = append(backends, backend)
		}
	}
	return backends
}

// addressOf returns the zero address for a Node that has none of this kind.
func (r reach) addressOf(node *machine.Node) netip.Addr {
	annotated, ok := node.Annotations[privateIPAnnotation]
	switch {
	case r.ipv6:
		annotated = node.Annotations[publicIPv6Annotation]
	case (len(r.vpcs) > 0 || !ok) && len(node.InternalIPs) > 0:
		return node.InternalIPs[0]
	}
	ip, _ := parseIP(annotated)
	return ip
}

// labelOf fits a Node's name into the 3 to 32 characters of a backend's label.
func labelOf(name string) string {
	if len(name) < 3 {
		return "node-" + name
	}
	return name[:min(len(name), 32)]
}
