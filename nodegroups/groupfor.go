package nodegroups

import (
	"errors"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// GroupFor returns the group of a node, if it is in one and not yet gone.
func (p *Provider) GroupFor(ref NodeRef) (Group, bool) {
	if g := p.templateOwner(ref); g != nil {
		group, v := g.offered()
		return group, v != nil
	}
	nodes, _ := p.nodes() // A stale snapshot is the best that there is.
	node := ref.evidence(nodes)
	for _, g := range p.candidates(&node) {
		group, v := g.offered()
		if v == nil {
			continue
		}
		_, err := v.locate(&node)
		if errors.Is(err, machine.ErrAmbiguous) {
			_, err = v.snapshot.index.FindForCounting(&node)
		}
		if err == nil {
			return group, true
		}
	}
	return Group{}, false
}
