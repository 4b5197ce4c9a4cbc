package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// This file holds OCCM's conventions: how it names what it makes for a
// Service, and how it reads that Service.

const (
	balancerAnnotation     = "loadbalancer.openstack.org/load-balancer-id"
	addressAnnotation      = "loadbalancer.openstack.org/load-balancer-address"
	classAnnotation        = "loadbalancer.openstack.org/class"
	nodeSelectorAnnotation = "loadbalancer.openstack.org/node-selector"
	subnetAnnotation       = "loadbalancer.openstack.org/subnet-id"
	memberSubnetAnnotation = "loadbalancer.openstack.org/member-subnet-id"
	proxyAnnotation        = "loadbalancer.openstack.org/proxy-protocol"
	forwardedForAnnotation = "loadbalancer.openstack.org/x-forwarded-for"

	ovnProvider       = "ovn"
	serialPrefix      = "member_"
	longestName       = 255
	longestLegacyName = 32
)

// isGranted reports whether OCCM may have a load balancer for a Service. An
// annotation alone is only a wish, and is copied along with a manifest.
func isGranted(service *corev1.Service) bool {
	return len(service.Status.LoadBalancer.Ingress) > 0 && service.Spec.LoadBalancerClass == nil && service.DeletionTimestamp == nil
}

// refusal says why OCCM would turn a Service down before it looks at the cloud.
func (b *balancers) refusal(service *corev1.Service) error {
	annotations := service.Annotations
	proxied := slices.Contains([]string{"true", "v1", "v2"}, annotations[proxyAnnotation])
	if proxied && annotations[forwardedForAnnotation] == "true" {
		return fmt.Errorf("the annotations %s and %s exclude each other; remove one", proxyAnnotation, forwardedForAnnotation)
	}
	// A cloud-config without any class may not be the one that OCCM reads.
	if class := annotations[classAnnotation]; class != "" && len(b.options.Classes) > 0 {
		if _, known := b.options.Classes[class]; !known {
			return fmt.Errorf("the cloud-config has no LoadBalancerClass with the name in the annotation %s; correct either", classAnnotation)
		}
	}
	_, err := sourceRanges(service)
	return err
}

// namesService reports whether a name or a tag is the Service's, in any cluster.
func namesService(name string, service *corev1.Service) bool {
	return strings.HasPrefix(name, "kube_service_") && strings.HasSuffix(name, "_"+service.Namespace+"_"+service.Name)
}

// legacyName is what Kubernetes' built-in provider called a load balancer.
func legacyName(service *corev1.Service) string {
	return cut("a"+strings.ReplaceAll(string(service.UID), "-", ""), longestLegacyName)
}

// serialName is a member's name under provider-requires-serial-api-calls.
func serialName(node string, ip netip.Addr, port int) string {
	return cut(fmt.Sprintf("%s%s_%s_%d", serialPrefix, node, ip, port), longestName)
}

func securityGroupName(service *corev1.Service) string {
	return cut(fmt.Sprintf("lb-sg-%s-%s-%s", service.UID, service.Namespace, service.Name), longestName)
}

func cut(name string, length int) string { return name[:min(len(name), length)] }

func protocolOf(port corev1.ServicePort) corev1.Protocol {
	return cmp.Or(port.Protocol, corev1.ProtocolTCP)
}

// selector is OCCM's own kind: a list of key=value, in which a missing or empty
// value stands for any. Of two terms for a key the last counts.
type selector map[string]string

func parseSelector(text string) selector {
	terms := selector{}
	for term := range strings.SplitSeq(text, ",") {
		term = strings.TrimSpace(term)
		if term != "" {
			key, value, _ := strings.Cut(term, "=")
			terms[key] = value
		}
	}
	return terms
}

func (s selector) matches(labels machine.Labels) bool {
	for key, wanted := range s {
		value, present := labels.Lookup(key)
		differs := wanted != "" && value != wanted
		if !present || differs {
			return false
		}
	}
	return true
}

// memberIP is the Node's first address of the Service's first IP family,
// internal ones before external. It is invalid if the Node has none.
func memberIP(host cleanup.Host, service *corev1.Service) netip.Addr {
	for _, ip := range nodeIPs(host) {
		if len(service.Spec.IPFamilies) == 0 || ip.Is6() == isIPv6(service) {
			return ip
		}
	}
	return netip.Addr{}
}

// firstIP is memberIP for any IP family.
func firstIP(host cleanup.Host) netip.Addr { return cmp.Or(nodeIPs(host)...) }

// nodeIPs returns the addresses in a Node's status. A Node that OCCM has yet to
// initialize may have none, and what it will get is certain only for a server with one.
func nodeIPs(host cleanup.Host) []netip.Addr {
	ips := slices.Concat(host.Node.InternalIPs, host.Node.ExternalIPs)
	if len(ips) == 0 && host.Node.Uninitialized && len(host.Machine.Addresses) == 1 {
		return []netip.Addr{host.Machine.Addresses[0].IP}
	}
	return ips
}

func isIPv6(service *corev1.Service) bool {
	return len(service.Spec.IPFamilies) > 0 && service.Spec.IPFamilies[0] == corev1.IPv6Protocol
}

// sourceRanges returns whom the Service lets in. If one range is unreadable,
// OCCM refuses them all.
func sourceRanges(service *corev1.Service) ([]netip.Prefix, error) {
	given := service.Spec.LoadBalancerSourceRanges
	switch annotated := strings.TrimSpace(service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]); {
	case len(given) > 0:
	case annotated != "":
		given = strings.Split(annotated, ",")
	case isIPv6(service):
		given = []string{"::/0"}
	default:
		given = []string{"0.0.0.0/0"}
	}
	var ranges []netip.Prefix
	for _, text := range given {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, errors.New("one of its source ranges is not a CIDR; give a list such as 192.0.2.0/24,198.51.100.0/24")
		}
		ranges = append(ranges, prefix.Masked())
	}
	return ranges, nil
}
