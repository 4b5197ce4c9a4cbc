package machine

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// Node is the part of a Kubernetes Node that tidyscale needs. It is shared
// between goroutines and never changed.
type Node struct {
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	SystemUUID string `json:"systemUUID,omitempty"`
	// InternalIPs and ExternalIPs keep the order of the Node's status.
	InternalIPs []netip.Addr   `json:"internalIPs,omitempty"`
	ExternalIPs []netip.Addr   `json:"externalIPs,omitempty"`
	PodCIDRs    []netip.Prefix `json:"podCIDRs,omitempty"`

	Created time.Time `json:"-"`
	Ready   bool      `json:"-"`
	// Condemned is set while the Node has the autoscaler's ToBeDeleted taint.
	Condemned bool `json:"-"`
	// Taints has the key of each of its taints.
	Taints []string `json:"-"`
	// Deleting is set while it has tidyscale's own taint.
	Deleting bool `json:"-"`
	// Cordoned is set while it is unschedulable, and CordonedFirst if it was so
	// before the autoscaler tainted it.
	Cordoned      bool `json:"-"`
	CordonedFirst bool `json:"-"`
	// SparedUntil is until when tidyscale keeps the autoscaler from removing it.
	SparedUntil time.Time `json:"-"`
	// Uninitialized is set while the Node waits for the cloud controller manager
	// to give it its provider ID, addresses and labels.
	Uninitialized bool `json:"-"`
	// Terminating is set once the Node has a deletion timestamp.
	Terminating bool `json:"-"`
	// Routed is set if the route controller has reported on the Node, which
	// shows that pods are reached through the cloud's routes.
	Routed bool `json:"-"`
	// Labels are for the node selectors of load balancers.
	Labels Labels `json:"-"`
	// Annotations holds only those that a cloud asked for.
	Annotations map[string]string `json:"-"`
}

// Has reports whether ip is one of the Node's addresses.
func (n *Node) Has(ip netip.Addr) bool {
	return slices.Contains(n.InternalIPs, ip) || slices.Contains(n.ExternalIPs, ip)
}

// Leaving reports whether the autoscaler or someone else has begun to remove the Node.
func (n *Node) Leaving() bool { return n.Condemned || n.Terminating }

// Nodes is an unchanging snapshot of a cluster's Nodes. A nil *Nodes stands
// for running without Kubernetes, and is empty.
type Nodes struct {
	sorted []*Node

	indexOnce sync.Once
	byIP      map[netip.Addr][]*Node
}

// NewNodes takes ownership of nodes.
func NewNodes(nodes []*Node) *Nodes {
	slices.SortFunc(nodes, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	return &Nodes{sorted: nodes}
}

// All returns the Nodes in order of name. The caller must not change the slice.
func (s *Nodes) All() []*Node {
	if s == nil {
		return nil
	}
	return s.sorted
}

// Named returns the Node with that name, or nil.
func (s *Nodes) Named(name string) *Node {
	i, ok := slices.BinarySearchFunc(s.All(), name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	if !ok {
		return nil
	}
	return s.sorted[i]
}
