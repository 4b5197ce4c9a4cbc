package kube

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tidyscale/tidyscale/internal/machine"
)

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
	i, ok := s.find(node.Name)
	if !ok {
		return node
	}
	carryOver(s.sorted[i], node)
	if reflect.DeepEqual(s.sorted[i], node) {
		return s.sorted[i]
	}
	return node
}

// carryOver keeps what only an earlier version of a Node showed.
func carryOver(old, node *machine.Node) {
	if old.UID == node.UID && old.CordonedFirst && node.Cordoned {
		node.CordonedFirst = true
	}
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
	node = s.share(node)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i, ok := s.find(node.Name); {
	case !ok:
		s.sorted, s.given = slices.Insert(s.sorted, i, node), nil
		s.announce()
	case s.sorted[i] != node:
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
