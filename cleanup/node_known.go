package cleanup

import (
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// knownNode is a live Node and its machine, kept for the day that both go.
type knownNode struct {
	node *machine.Node
	// machine is what the cloud listed for the Node. Only a machine that was
	// seen to exist can later be seen to be gone.
	machine machine.Machine
	// lists is how many more lists to search for the Node's machine.
	lists int
	// notReadySince is zero while the Node is Ready.
	notReadySince time.Time
}

// knownNodes holds the live Nodes, by UID. The watch is its
// only writer, and so reads it without the lock.
type knownNodes struct {
	mu    sync.Mutex
	byUID map[string]knownNode
}

func (rs *knownNodes) replace(byUID map[string]knownNode) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byUID = byUID
}

// after returns the knownNodes of a new snapshot, and those whose machines no
// longer have a Node.
func (rs *knownNodes) after(nodes *machine.Nodes) (next map[string]knownNode, left []knownNode) {
	next = make(map[string]knownNode, len(nodes.All()))
	hasNode := map[string]bool{}
	for _, n := range nodes.All() {
		r, known := rs.byUID[n.UID]
		if !known || r.node.ProviderID != n.ProviderID || !slices.Equal(r.node.InternalIPs, n.InternalIPs) {
			r.lists = listsPerNode
		}
		r.node = n
		if n.Ready {
			r.notReadySince = time.Time{}
		} else if r.notReadySince.IsZero() {
			r.notReadySince = time.Now()
		}
		next[n.UID] = r
		hasNode[r.machine.ID] = true
	}
	for uid, r := range rs.byUID {
		if _, stays := next[uid]; !stays && r.machine.ID != "" && !hasNode[r.machine.ID] {
			left = append(left, r)
		}
	}
	return next, left
}

func (rs *knownNodes) anyUnmatched() bool {
	for _, r := range rs.byUID {
		if r.lists > 0 {
			return true
		}
	}
	return false
}

// match looks for each Node's machine in the cloud's list.
func (rs *knownNodes) match(machines []machine.Machine, index *machine.Index) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for uid, r := range rs.byUID {
		r.lists = max(r.lists-1, 0)
		if match, err := index.Find(r.node); err == nil {
			r.machine = machines[match.Position]
		}
		// A machine can be listed before its addresses are.
		if len(r.machine.Addresses) > 0 {
			r.lists = 0
		}
		rs.byUID[uid] = r
	}
}

// forgetDeparted keeps a Node that outlives its machine from departing twice.
func (rs *knownNodes) forgetDeparted(r *record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, e := range r.Entries {
		if e.phase() != cleaning || e.Node == nil {
			continue
		}
		if known, ok := rs.byUID[e.Node.UID]; ok {
			rs.byUID[e.Node.UID] = knownNode{node: known.node}
		}
	}
}

// addresses returns those that the departing machine had when it was listed.
func (rs *knownNodes) addresses(d Departure) []machine.Address {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if d.Node == nil || rs.byUID[d.Node.UID].machine.ID != d.Machine.ID {
		return nil
	}
	return rs.byUID[d.Node.UID].machine.Addresses
}

// machineOf returns the zero value for a Node whose machine has not been listed.
func (rs *knownNodes) machineOf(n *machine.Node) machine.Machine {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.byUID[n.UID].machine
}

// stillSought is false once a Node has its machine, or counts as outside this account.
func (rs *knownNodes) stillSought(n *machine.Node) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	known, seen := rs.byUID[n.UID]
	return !seen || known.lists > 0
}

// asDepartures returns each Node of this account with its machine.
func (rs *knownNodes) asDepartures(nodes *machine.Nodes) (all []Departure) {
	for _, n := range nodes.All() {
		if m := rs.machineOf(n); m.ID != "" {
			all = append(all, Departure{Machine: m, Node: n, Began: time.Now()})
		}
	}
	return all
}
