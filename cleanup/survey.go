package cleanup

import (
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/internal/machine"
)

func (s Survey) byMachine() map[string]*Departure {
	index := make(map[string]*Departure, len(s.Departures))
	for i, d := range s.Departures {
		index[d.Machine.ID] = &s.Departures[i]
	}
	return index
}

// byAddress lists the departures that had each address: several, if it was
// reused and its next owner has left too.
func (s Survey) byAddress() map[machine.Address][]*Departure {
	index := map[machine.Address][]*Departure{}
	for i, d := range s.Departures {
		for _, address := range d.Machine.Addresses {
			index[address] = append(index[address], &s.Departures[i])
		}
	}
	return index
}

func (d Departure) podCIDRs() []netip.Prefix {
	if d.Node == nil {
		return nil
	}
	return d.Node.PodCIDRs
}

// wantedBy reports whether a live Node has a claim on the leftover.
func (l Leftover) wantedBy(n *machine.Node) bool {
	return l.Route != nil && l.Route.wantedBy(n) || l.Backend != nil && l.Backend.wantedBy(n) ||
		slices.ContainsFunc(n.PodCIDRs, l.Freed.Overlaps)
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
		if e.Stage == Gone {
			note(e.Node)
		}
	}
	return machine.NewNodes(slices.DeleteFunc(slices.Clone(nodes.All()), func(n *machine.Node) bool {
		return departed[identity{n.Name, n.UID}]
	}))
}

// registered reports whether the departure's own Node object still exists.
func (d Departure) registered(nodes *machine.Nodes) bool {
	if d.Node == nil {
		return false
	}
	n := nodes.Named(d.Node.Name)
	return n != nil && n.UID == d.Node.UID
}
