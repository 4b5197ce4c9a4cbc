package ccm

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// followNodes syncs when a Node comes or goes, gets its provider ID, or is
// excluded or included by label. A taint or a change of readiness starts nothing.
func (s *serviceController) followNodes(ctx context.Context) {
	startsSync := func(old, node *machine.Node) bool {
		return old.ProviderID != node.ProviderID || s.excluded(old) != s.excluded(node)
	}
	watchNodes(ctx, s.Cluster, func(before, now *machine.Nodes) {
		if !nodesDiffer(before, now, startsSync) {
			return
		}
		services, _ := s.Cluster.Services(ctx) // The Nodes were readable just now.
		for _, service := range services {
			if wantsBalancer(service) && s.hasEnsured(service) {
				s.update(service)
			}
		}
	})
}

func (s *serviceController) hasEnsured(service *corev1.Service) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ensured := s.synced[keyOf(service)]
	return ensured
}

func (s *serviceController) update(service *corev1.Service) {
	nodes := s.wantedNodes()
	same := func(a, b *machine.Node) bool { return a.Name == b.Name && a.ProviderID == b.ProviderID }
	if slices.EqualFunc(s.swapSynced(keyOf(service), nodes), nodes, same) {
		return
	}
	switch err := s.LoadBalancers.Update(service, nodes); {
	case err != nil:
		s.Cluster.ReportSync(service, corev1.EventTypeWarning, "UpdateLoadBalancerFailed")
		s.queue.Add(keyOf(service))
	case len(nodes) == 0:
		s.Cluster.ReportSync(service, corev1.EventTypeWarning, "UnAvailableLoadBalancer")
	default:
		s.Cluster.ReportSync(service, corev1.EventTypeNormal, "UpdatedLoadBalancer")
	}
}

func (s *serviceController) wantedNodes() []*machine.Node {
	nodes, _ := s.Cluster.Nodes() // An informer serves its cache during an outage.
	return slices.DeleteFunc(slices.Clone(nodes.All()), func(n *machine.Node) bool {
		return n.Terminating || n.Condemned || s.excluded(n)
	})
}

func (s *serviceController) excluded(node *machine.Node) bool {
	value, labelled := node.Labels.Lookup(corev1.LabelNodeExcludeBalancers)
	if !labelled || s.AnyLabelValueExcludes {
		return labelled
	}
	excluded, err := strconv.ParseBool(value)
	return excluded || err != nil
}
