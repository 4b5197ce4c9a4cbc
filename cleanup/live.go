package cleanup

import (
	"slices"
	"sync"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// neededBy reports whether one of the live Nodes still needs the leftover.
func (l Leftover) neededBy(live *machine.Nodes) bool {
	switch {
	case live.HavePodRange(l.Freed):
		return true
	case l.Route != nil:
		return live.UseRoute(l.Route.Destination, l.Route.Gateway.IP)
	case l.Backend != nil:
		// A backend that names a machine can't pass to another.
		return l.Backend.MachineID == "" && live.HaveAddress(l.Backend.Address.IP)
	}
	return false
}

// liveNodes returns nodes less those of the given departures and of machines
// known to be gone, whose Node objects can outlast them.
func liveNodes(nodes *machine.Nodes, r *record, departures []Departure) *machine.Nodes {
	if nodes == nil {
		return nil
	}
	type identity struct{ name, uid string }
	departed := map[identity]bool{}
	note := func(n *machine.Node) {
		if n != nil {
			departed[identity{n.Name, n.UID}] = true
		}
	}
	for _, d := range departures {
		note(d.Node)
	}
	for _, e := range r.Entries {
		if e.phase() == cleaning {
			note(e.Node)
		}
	}
	return machine.NewNodes(slices.DeleteFunc(slices.Clone(nodes.All()), func(n *machine.Node) bool {
		return departed[identity{n.Name, n.UID}]
	}))
}

// liveWatch asks the Node watch whether a Node has joined since a batch's
// leftovers were read, and needs one of them.
type liveWatch struct {
	cleaner *Cleaner
	batch   []Departure

	mu sync.Mutex
	// live was made from the snapshot from.
	from, live *machine.Nodes
}

func (w *liveWatch) needs(l Leftover) (bool, error) {
	if w.cleaner.cluster == nil {
		return false, nil
	}
	nodes, err := w.cleaner.cluster.Nodes()
	if err != nil {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if nodes != w.from {
		r, _ := w.cleaner.read()
		w.from, w.live = nodes, liveNodes(nodes, r, w.batch)
	}
	return l.neededBy(w.live), nil
}
