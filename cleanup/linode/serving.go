package linode

import (
	"context"
	"slices"
	"strconv"

	"github.com/linode/linodego"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// The annotations of the cloud controller manager (CCM), on Services and on Nodes.
const (
	balancerIDAnnotation     = "service.beta.kubernetes.io/linode-loadbalancer-nodebalancer-id"
	frontendSubnetAnnotation = "service.beta.kubernetes.io/linode-loadbalancer-frontend-subnet-id"
	backendSubnetAnnotation  = "service.beta.kubernetes.io/linode-loadbalancer-backend-subnet-id"
	ipv6BackendsAnnotation   = "service.beta.kubernetes.io/linode-loadbalancer-enable-ipv6-backends"

	privateIPAnnotation  = "node.k8s.linode.com/private-ip"
	publicIPv6Annotation = "node.k8s.linode.com/public-ipv6"
	excludeAnnotation    = "node.k8s.linode.com/exclude-from-nb"
)

// NodeAnnotations returns those that the adapters read from a Node.
func NodeAnnotations() []string {
	return []string{privateIPAnnotation, publicIPv6Annotation, excludeAnnotation}
}

func (b balancers) Serving(ctx context.Context, services []*corev1.Service, hosts []cleanup.Host) ([]cleanup.Balancer, error) {
	if len(services) == 0 {
		return nil, nil
	}
	all, err := b.list(ctx)
	if err != nil {
		return nil, err
	}
	var served []cleanup.Balancer
	found := map[*corev1.Service]*linodeclient.Balancer{}
	for _, service := range services {
		balancer, problem := balancerOf(service, all)
		if problem != "" {
			served = append(served, cleanup.Balancer{Service: service, Problem: problem})
		}
		// All are noted before any is read, because a read may fail.
		if balancer != nil {
			found[service] = balancer
			b.memory.noteServing(balancer.ID)
		}
	}
	for _, service := range services {
		if found[service] == nil {
			continue
		}
		share, err := b.share(ctx, service, *found[service], hosts)
		if err != nil {
			return nil, err
		}
		served = append(served, share)
	}
	return served, nil
}

func (b balancers) share(ctx context.Context, service *corev1.Service, balancer linodeclient.Balancer, hosts []cleanup.Host) (cleanup.Balancer, error) {
	v, err := b.read(ctx, balancer, func(config linodego.NodeBalancerConfig) bool { return nodePort(service, config) != 0 })
	if err != nil {
		return cleanup.Balancer{}, err
	}
	reach, err := b.reachOf(ctx, service, v)
	if err != nil {
		return cleanup.Balancer{}, err
	}
	if reach.problem != "" {
		return cleanup.Balancer{Service: service, Problem: reach.problem}, nil
	}
	share := cleanup.Balancer{Service: service, ID: strconv.Itoa(balancer.ID), Name: balancer.Label, Backends: v.backends}
	hosts = v.included(hosts)
	for _, config := range v.configs {
		share.Pools = append(share.Pools, strconv.Itoa(config.ID))
		share.Want(v.wanted(config, nodePort(service, config), reach, hosts))
	}
	return share, nil
}

// nodePort is where a config should send traffic, or zero if it is not the
// Service's. The CCM goes by number alone, since annotations can set the protocol.
func nodePort(service *corev1.Service, config linodego.NodeBalancerConfig) uint16 {
	ports := slices.DeleteFunc(slices.Clone(service.Spec.Ports), func(port corev1.ServicePort) bool { return int(port.Port) != config.Port })
	if len(ports) > 1 {
		udp := config.Protocol == linodego.ProtocolUDP
		ports = slices.DeleteFunc(ports, func(port corev1.ServicePort) bool { return (port.Protocol == corev1.ProtocolUDP) != udp })
	}
	if len(ports) == 0 {
		return 0
	}
	return uint16(ports[0].NodePort) //nolint:gosec // A port fits.
}
