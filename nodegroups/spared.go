package nodegroups

import (
	"context"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// sparedFor is how long the autoscaler is kept from a Node whose deletion failed.
// What stands in the way, such as deletion protection, needs a person.
const sparedFor = 24 * time.Hour

// spare keeps the autoscaler from draining a Node again whose machine can't be deleted.
func (g *group) spare(ctx context.Context, node *machine.Node) error {
	marker, canMark := g.provider.cluster.(nodeMarker)
	if !canMark {
		return nil
	}
	return marker.Spare(ctx, node, time.Now().Add(sparedFor))
}

// spareLater leaves that to the loop, because no call waits for more than the journal.
func (g *group) spareLater(node *machine.Node) {
	g.change(func(s *state) {
		if !slices.Contains(s.toSpare, node) {
			s.toSpare = append(slices.Clip(s.toSpare), node)
		}
	})
	g.wakeUp()
}

// expireSpared hands Nodes back to the autoscaler until ctx ends. It looks at all
// of them, because one may have left its group since it was spared.
func (p *Provider) expireSpared(ctx context.Context) {
	marker, canMark := p.cluster.(nodeMarker)
	for canMark && retry.Wait(ctx, listEvery/2, nil) {
		nodes, _ := p.nodes()
		for _, node := range nodes.All() {
			if !node.SparedUntil.IsZero() && time.Now().After(node.SparedUntil) {
				_ = marker.Spare(ctx, node, time.Time{}) // The next round tries again.
			}
		}
	}
}
