package kube

import (
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"sync"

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

// nodeSet holds the watched Nodes. A snapshot is made when one is asked for,
// so a burst of changes costs one copy, and a heartbeat costs none.
type nodeSet struct {
	// tried is closed once the watch has first worked or failed.
	tried     chan struct{}
	markTried func()

	mu     sync.Mutex
	sorted []*machine.Node
	given  *machine.Nodes
	stale  error
	// changed is closed and replaced at each change.
	changed chan struct{}
}

func newNodeSet() *nodeSet {
	tried := make(chan struct{})
	return &nodeSet{
		tried: tried, markTried: sync.OnceFunc(func() { close(tried) }),
		stale: errors.New("the Nodes have not been read yet"), changed: make(chan struct{}),
	}
}

func (s *nodeSet) nextChange() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changed
}

func (s *nodeSet) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *nodeSet) snapshot() (*machine.Nodes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.given == nil {
		s.given = machine.NewNodes(slices.Clone(s.sorted))
	}
	return s.given, s.stale
}

func (s *nodeSet) find(name string) (int, bool) {
	return slices.BinarySearchFunc(s.sorted, name, func(n *machine.Node, name string) int { return strings.Compare(n.Name, name) })
}

// share returns the held copy of an unchanged Node, so that listing again
// neither doubles the memory nor makes a new snapshot.
func (s *nodeSet) share(node *machine.Node) *machine.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, ok := s.find(node.Name); ok && reflect.DeepEqual(s.sorted[i], node) {
		return s.sorted[i]
	}
	return node
}

func (s *nodeSet) replace(all []*machine.Node) {
	all = machine.NewNodes(all).All()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.sorted, all) {
		s.sorted, s.given = all, nil
	}
	s.stale = nil
	s.announce()
	s.markTried()
}

func (s *nodeSet) put(node *machine.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i, ok := s.find(node.Name); {
	case !ok:
		s.sorted, s.given = slices.Insert(s.sorted, i, node), nil
		s.announce()
	case !reflect.DeepEqual(s.sorted[i], node):
		s.sorted[i], s.given = node, nil
		s.announce()
	}
}

func (s *nodeSet) remove(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, ok := s.find(name); ok {
		s.sorted, s.given = slices.Delete(s.sorted, i, i+1), nil
		s.announce()
	}
}

func (s *nodeSet) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale = err
	s.markTried()
}
