package cleanup

import (
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// resident is the footprint of a live Node.
type resident struct {
	node *machine.Node
	// machine is what the cloud listed for the Node. Only a machine that was
	// seen to exist can later be seen to be gone.
	machine machine.Machine
	// lists is how many more lists to search for the Node's machine.
	lists int
	// silent is since when the Node has not been Ready.
	silent time.Time
}

// residents holds the footprints of the live Nodes, by UID. The watch is its
// only writer, and so reads it without the lock.
type residents struct {
	mu    sync.Mutex
	byUID map[string]resident
}

func (rs *residents) replace(byUID map[string]resident) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.byUID = byUID
}

// after returns the residents of a new snapshot, and those whose machines no
// longer have a Node.
func (rs *residents) after(nodes *machine.Nodes) (next map[string]resident, left []resident) {
	next = make(map[string]resident, len(nodes.All()))
	housed := map[string]bool{}
	for _, n := range nodes.All() {
		r, known := rs.byUID[n.UID]
		if !known || r.node.ProviderID != n.ProviderID || !slices.Equal(r.node.InternalIPs, n.InternalIPs) {
			r.lists = listsPerNode
		}
		if r.node = n; n.Ready {
			r.silent = time.Time{}
		} else if r.silent.IsZero() {
			r.silent = time.Now()
		}
		next[n.UID] = r
		housed[r.machine.ID] = true
	}
	for uid, r := range rs.byUID {
		if _, stays := next[uid]; !stays && r.machine.ID != "" && !housed[r.machine.ID] {
			left = append(left, r)
		}
	}
	return next, left
}

func (rs *residents) anyUnplaced() bool {
	for _, r := range rs.byUID {
		if r.lists > 0 {
			return true
		}
	}
	return false
}

// place looks for each Node's machine in the cloud's list.
func (rs *residents) place(machines []machine.Machine, index *machine.Index) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for uid, r := range rs.byUID {
		r.lists = max(r.lists-1, 0)
		if match, err := index.Find(r.node); err == nil {
			r.machine, r.lists = machines[match.Position], 0
		}
		rs.byUID[uid] = r
	}
}

// forgetDeparted keeps a Node that outlives its machine from departing twice.
func (rs *residents) forgetDeparted(r *record) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, e := range r.Entries {
		if e.Stage != Gone || e.Node == nil {
			continue
		}
		if known, ok := rs.byUID[e.Node.UID]; ok {
			rs.byUID[e.Node.UID] = resident{node: known.node}
		}
	}
}

// addresses returns those that the departing machine had when it was listed.
func (rs *residents) addresses(d Departure) []machine.Address {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if d.Node == nil || rs.byUID[d.Node.UID].machine.ID != d.Machine.ID {
		return nil
	}
	return rs.byUID[d.Node.UID].machine.Addresses
}
