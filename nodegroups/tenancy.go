package nodegroups

import (
	"errors"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// tenancy says which Node runs on each member, by position.
type tenancy struct {
	from  *machine.Nodes
	nodes []*machine.Node
	// claimed holds Ready Nodes that seem to run on a member although their
	// provider ID says otherwise.
	claimed map[int]*machine.Node
}

// ready returns a Ready Node that may be running on the member, or nil.
func (t *tenancy) ready(position int) *machine.Node {
	if n := t.nodes[position]; n != nil && n.Ready {
		return n
	}
	return t.claimed[position]
}

// tenants joins the members with a snapshot of the Nodes.
func (s *sighting) tenants(nodes *machine.Nodes) *tenancy {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tenancy != nil && s.tenancy.from == nodes {
		return s.tenancy
	}
	t := &tenancy{from: nodes, nodes: make([]*machine.Node, len(s.Members)), claimed: map[int]*machine.Node{}}
	for _, n := range nodes.All() {
		match, err := s.index.Find(n)
		if err != nil && n.Ready {
			if weak, err := s.index.Find(&machine.Node{Name: n.Name, SystemUUID: n.SystemUUID}); err == nil {
				t.claimed[weak.Position] = n
			}
		}
		if errors.Is(err, machine.ErrAmbiguous) && !machine.NamesNoMachine(n.ProviderID) {
			match, err = s.index.Find(&machine.Node{ProviderID: n.ProviderID})
		}
		// A machine that joined under two names is the Ready one.
		if err == nil && (t.nodes[match.Position] == nil || n.Ready) {
			t.nodes[match.Position] = n
		}
	}
	s.tenancy = t
	return t
}
