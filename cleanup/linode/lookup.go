package linode

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// balancerOf finds a Service's NodeBalancer as the CCM does. Neither a label nor
// a tag proves whose it is. It returns one or a problem, or else neither.
func balancerOf(service *corev1.Service, all []linodeclient.Balancer) (*linodeclient.Balancer, string) {
	annotated := service.Annotations[balancerIDAnnotation]
	if id, err := strconv.Atoi(annotated); err == nil && id != 0 {
		if i := slices.IndexFunc(all, func(balancer linodeclient.Balancer) bool { return balancer.ID == id }); i >= 0 {
			return &all[i], ""
		}
		return nil, fmt.Sprintf("the account has no NodeBalancer %d; correct or remove the annotation %s", id, balancerIDAnnotation)
	}
	balancer, problem := byStatus(service, all)
	// With any value in the annotation, the CCM refuses to make a new one.
	if balancer == nil && annotated != "" {
		return nil, fmt.Sprintf("the annotation %s is not a NodeBalancer's id; correct or remove it", balancerIDAnnotation)
	}
	return balancer, problem
}

// byStatus goes by the first entry of the status that has an address or a host name.
func byStatus(service *corev1.Service, all []linodeclient.Balancer) (*linodeclient.Balancer, string) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(ingress.IP); err == nil {
			return byAddress(ip, ingress.Hostname, service.Annotations[frontendSubnetAnnotation], all)
		}
		if ingress.Hostname == "" {
			continue
		}
		if i := slices.IndexFunc(all, func(balancer linodeclient.Balancer) bool { return balancer.Hostname == ingress.Hostname }); i >= 0 {
			return &all[i], ""
		}
		break
	}
	return nil, ""
}

func byAddress(ip netip.Addr, hostname, frontendSubnet string, all []linodeclient.Balancer) (*linodeclient.Balancer, string) {
	var matches []linodeclient.Balancer
	for _, balancer := range all {
		v4, _ := parseIP(balancer.IPv4)
		v6, _ := parseIP(balancer.IPv6)
		hasAddress := ip == v4 || ip == v6
		inSubnet := frontendSubnet == "" || frontendSubnet == strconv.Itoa(balancer.FrontendSubnet)
		if hasAddress && inSubnet {
			matches = append(matches, balancer)
		}
	}
	if len(matches) == 0 {
		return nil, ""
	}
	// Frontends in two VPCs can have one address. The CCM then takes the first,
	// which is another cluster's unless the host name says otherwise.
	if len(matches) > 1 && matches[0].Hostname != hostname {
		return nil, fmt.Sprintf("%d NodeBalancers have the address %s; name the Service's own with the annotation %s", len(matches), ip, balancerIDAnnotation)
	}
	return &matches[0], ""
}
