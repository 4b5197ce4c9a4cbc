package cleanup

import (
	"net/netip"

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

// registered reports whether the departure's own Node object still exists.
func (d Departure) registered(nodes *machine.Nodes) bool {
	if d.Node == nil {
		return false
	}
	n := nodes.Named(d.Node.Name)
	return n != nil && n.UID == d.Node.UID
}
