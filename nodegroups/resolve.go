package nodegroups

import (
	"errors"
	"fmt"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Resolution is the way from a node to its place in a group.
type Resolution struct {
	// Node is what the Node watch and the request together say of the node.
	Node machine.Node `json:"node"`
	// Clue is the evidence that identified the machine.
	Clue     machine.Clue `json:"clue,omitempty"`
	Cloud    string       `json:"cloud"`
	Group    string       `json:"group"`
	Instance Instance     `json:"instance"`
}

// Resolve shows how a node is identified, or says why it isn't. With an error
// the Resolution still holds what is known of the Node.
func (p *Provider) Resolve(ref NodeRef) (Resolution, error) {
	nodes, _ := p.nodes()
	resolution := Resolution{Node: ref.evidence(nodes)}
	var views []*view
	clouds := map[*view]string{}
	var unread []error
	for _, g := range p.all() {
		if v := g.view(); v != nil {
			views, clouds[v] = append(views, v), g.cloud.Name
		} else {
			unread = append(unread, fmt.Errorf("group %q: %w", g.id, g.current().whyUnread()))
		}
	}
	for i, v := range views {
		at, err := v.locate(&resolution.Node)
		if errors.Is(err, machine.ErrNoMatch) {
			continue
		}
		if err == nil && at.member != nowhere {
			err = crossCheck(ref, at.member, nodes, v, append(views[:i:i], views[i+1:]...))
		}
		if err != nil {
			return resolution, fmt.Errorf("%w: in group %q, %w", ErrRefused, v.group, err)
		}
		resolution.Clue, resolution.Cloud, resolution.Group = at.clue, clouds[v], v.group
		if at.member != nowhere {
			resolution.Instance = v.instance(at.member, v.snapshot.memberNodes(nodes))
		} else {
			resolution.Instance = v.awaitedInstance(v.record.Launches[at.launch])
		}
		return resolution, nil
	}
	if len(unread) > 0 {
		return resolution, fmt.Errorf("no group that could be read has it: %w", errors.Join(unread...))
	}
	return resolution, fmt.Errorf("%w: %s", ErrInvalid, whyNoMatch(resolution.Node))
}

func whyNoMatch(n machine.Node) string {
	switch {
	case !machine.NamesNoMachine(n.ProviderID):
		return fmt.Sprintf("provider ID %s names no member of any group, and nothing else counts against a provider ID", n.ProviderID)
	case n.SystemUUID == "":
		return "it has no provider ID that names a machine, no known SystemUUID, and no member of a group that goes by names has its name"
	}
	return fmt.Sprintf("it has no provider ID that names a machine, and no member of any group has its SystemUUID %s or goes by its name", n.SystemUUID)
}
