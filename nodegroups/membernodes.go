package nodegroups

import (
	"cmp"
	"errors"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// memberNodes says which Node runs on each member, by position.
type memberNodes struct {
	from  *machine.Nodes
	nodes []*machine.Node
	// suspected holds Nodes that seem to run on a member although their
	// provider ID says otherwise.
	suspected map[int]*machine.Node
}

// ready returns a Ready Node that may be running on the member, or nil.
func (m *memberNodes) ready(position int) *machine.Node {
	for _, n := range []*machine.Node{m.nodes[position], m.suspected[position]} {
		if n != nil && n.Ready {
			return n
		}
	}
	return nil
}

// joined returns a Node, Ready or not, that may have pods on the member, or nil.
func (m *memberNodes) joined(position int) *machine.Node {
	return cmp.Or(m.nodes[position], m.suspected[position])
}

// memberNodes joins the members with a snapshot of the Nodes.
func (s *snapshot) memberNodes(nodes *machine.Nodes) *memberNodes {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.joined != nil && s.joined.from == nodes {
		return s.joined
	}
	j := &memberNodes{from: nodes, nodes: make([]*machine.Node, len(s.Members)), suspected: map[int]*machine.Node{}}
	for _, n := range s.nodeFinder.Find(nodes, s.naming, s.keys()) {
		match, err := s.index.Find(n)
		// A NotReady Node of another machine is what an earlier member of that name has left.
		_, namesAMachine := s.naming.Parse(n.ProviderID)
		if err != nil && (n.Ready || !namesAMachine) {
			if weak, err := s.index.Find(&machine.Node{Name: n.Name, SystemUUID: n.SystemUUID}); err == nil {
				j.suspected[weak.Position] = n
			}
		}
		if errors.Is(err, machine.ErrAmbiguous) {
			match, err = s.index.FindForCounting(n)
		}
		if err != nil {
			continue
		}
		// A machine that joined under two names is the Ready one.
		if j.nodes[match.Position] == nil || n.Ready {
			j.nodes[match.Position] = n
		}
	}
	s.joined = j
	return j
}
