package kube

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// slim keeps what tidyscale needs of a Node, and no reference to the rest.
func slim(n *corev1.Node, annotations []string) *machine.Node {
	node := &machine.Node{
		Name:          n.Name,
		UID:           string(n.UID),
		ProviderID:    n.Spec.ProviderID,
		SystemUUID:    n.Status.NodeInfo.SystemUUID,
		Created:       n.CreationTimestamp.UTC(),
		Ready:         slices.ContainsFunc(n.Status.Conditions, saysReady),
		Condemned:     slices.ContainsFunc(n.Spec.Taints, isToBeDeleted),
		Uninitialized: slices.ContainsFunc(n.Spec.Taints, isUninitialized),
		Terminating:   n.DeletionTimestamp != nil,
		Routed:        slices.ContainsFunc(n.Status.Conditions, setByRouteController),
		Labels:        machine.PackLabels(n.Labels),
		Deleting:      slices.ContainsFunc(n.Spec.Taints, isDeleting),
		Cordoned:      n.Spec.Unschedulable,
	}
	// The autoscaler cordons and taints in one write.
	node.CordonedFirst = node.Cordoned && !node.Condemned
	node.SparedUntil, _ = time.Parse(time.RFC3339, n.Annotations[sparedUntil])
	for _, taint := range n.Spec.Taints {
		node.Taints = append(node.Taints, taint.Key)
	}
	for _, address := range n.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		switch {
		case err != nil:
		case address.Type == corev1.NodeInternalIP:
			node.InternalIPs = append(node.InternalIPs, ip.Unmap())
		case address.Type == corev1.NodeExternalIP:
			node.ExternalIPs = append(node.ExternalIPs, ip.Unmap())
		}
	}
	for _, cidr := range n.Spec.PodCIDRs {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			node.PodCIDRs = append(node.PodCIDRs, prefix.Masked())
		}
	}
	for _, key := range annotations {
		if value, ok := n.Annotations[key]; ok {
			if node.Annotations == nil {
				node.Annotations = map[string]string{}
			}
			node.Annotations[key] = value
		}
	}
	return node
}

func saysReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}

func setByRouteController(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeNetworkUnavailable && (c.Reason == "RouteCreated" || c.Reason == "NoRouteCreated")
}

func isToBeDeleted(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" }

func isUninitialized(t corev1.Taint) bool {
	return t.Key == "node.cloudprovider.kubernetes.io/uninitialized"
}
