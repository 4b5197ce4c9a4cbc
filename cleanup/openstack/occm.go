package openstack

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// This file holds OCCM's conventions: how it names what it makes for a
// Service, and how it reads that Service.

const (
	balancerAnnotation     = "loadbalancer.openstack.org/load-balancer-id"
	nodeSelectorAnnotation = "loadbalancer.openstack.org/node-selector"
	memberSubnetAnnotation = "loadbalancer.openstack.org/member-subnet-id"

	ovnProvider = "ovn"
	longestName = 255
)

type listener struct {
	Protocol string   `json:"protocol"`
	Port     int      `json:"protocol_port"`
	PoolID   string   `json:"default_pool_id"`
	Tags     []string `json:"tags"`
}

// balancerOf returns the id of the load balancer that OCCM has made or joined
// for a Service. The annotation alone is only a wish, and is copied along with
// a manifest; the ingress shows that OCCM has granted it.
func balancerOf(service *corev1.Service) string {
	if len(service.Status.LoadBalancer.Ingress) == 0 || service.Spec.LoadBalancerClass != nil || service.DeletionTimestamp != nil {
		return ""
	}
	return service.Annotations[balancerAnnotation]
}

// serves reports whether the listener is this port's. Services can share a load
// balancer, and then each one's listeners carry its name as a tag.
func (l listener) serves(service *corev1.Service, port corev1.ServicePort, lb loadBalancer) bool {
	names := func(name string) bool {
		return strings.HasPrefix(name, "kube_service_") && strings.HasSuffix(name, "_"+service.Namespace+"_"+service.Name)
	}
	transport := corev1.Protocol(l.Protocol)
	if transport != corev1.ProtocolUDP && transport != corev1.ProtocolSCTP {
		transport = corev1.ProtocolTCP
	}
	return l.Port == int(port.Port) && transport == protocolOf(port) &&
		(slices.ContainsFunc(l.Tags, names) || len(l.Tags) == 0 && names(lb.Name))
}

func protocolOf(port corev1.ServicePort) corev1.Protocol {
	return cmp.Or(port.Protocol, corev1.ProtocolTCP)
}

// serialName is a member's name under provider-requires-serial-api-calls.
func serialName(node string, ip netip.Addr, port int) string {
	return cut(fmt.Sprintf("member_%s_%s_%d", node, ip, port))
}

func securityGroupName(service *corev1.Service) string {
	return cut(fmt.Sprintf("lb-sg-%s-%s-%s", service.UID, service.Namespace, service.Name))
}

func cut(name string) string { return name[:min(len(name), longestName)] }

// selects applies OCCM's own kind of selector: a list of key=value, in which a
// missing or empty value stands for any. Of two terms for a key the last counts.
func selects(selector string, labels machine.Labels) bool {
	terms := map[string]string{}
	for term := range strings.SplitSeq(selector, ",") {
		if term = strings.TrimSpace(term); term != "" {
			key, value, _ := strings.Cut(term, "=")
			terms[key] = value
		}
	}
	for key, wanted := range terms {
		if value, ok := labels.Lookup(key); !ok || wanted != "" && value != wanted {
			return false
		}
	}
	return true
}

// memberIP is the Node's first address of the Service's first IP family,
// internal ones before external.
func memberIP(node *machine.Node, service *corev1.Service) (netip.Addr, bool) {
	for _, ip := range slices.Concat(node.InternalIPs, node.ExternalIPs) {
		if len(service.Spec.IPFamilies) == 0 || ip.Is6() == isIPv6(service) {
			return ip, true
		}
	}
	return netip.Addr{}, false
}

func isIPv6(service *corev1.Service) bool {
	return len(service.Spec.IPFamilies) > 0 && service.Spec.IPFamilies[0] == corev1.IPv6Protocol
}

// sourceRanges returns whom the Service lets in. If one range is unreadable
// OCCM refuses them all, so then it is nobody.
func sourceRanges(service *corev1.Service) []netip.Prefix {
	given := service.Spec.LoadBalancerSourceRanges
	switch annotated := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]); {
	case len(given) > 0:
	case annotated != "":
		given = strings.FieldsFunc(annotated, func(r rune) bool { return r == ',' || r == ' ' })
	case isIPv6(service):
		given = []string{"::/0"}
	default:
		given = []string{"0.0.0.0/0"}
	}
	var ranges []netip.Prefix
	for _, text := range given {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges
}
