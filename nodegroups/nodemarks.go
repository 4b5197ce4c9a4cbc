package nodegroups

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// sparedFor is how long the autoscaler is kept from a Node whose deletion failed.
	// What stands in the way, such as deletion protection, needs a person.
	sparedFor = 24 * time.Hour
	// markTimeout bounds the delay that a slow API server adds to a deletion.
	markTimeout = 5 * time.Second
)

// nodeMarker is the part of a [Cluster] that leaves tidyscale's marks on Nodes.
// For both methods, a Node that is gone or replaced is success.
type nodeMarker interface {
	// SetDeleting adds or lifts tidyscale's own taint.
	SetDeleting(ctx context.Context, node *machine.Node, deleting bool) error
	// Spare keeps the autoscaler from removing a Node. The zero time ends that.
	Spare(ctx context.Context, node *machine.Node, until time.Time) error
}

// markNodes makes the marks on the group's Nodes fit its state. It goes by what
// the Nodes show, so it mends whatever a crash or a failed request left.
func (g *group) markNodes(ctx context.Context) {
	marker, canMark := g.provider.cluster.(nodeMarker)
	nodes, err := g.provider.nodes()
	if !canMark || err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	var marking errgroup.Group
	marking.SetLimit(8)
	v := g.view()
	deleting := v.beingDestroyed()
	for position, node := range v.snapshot.memberNodes(nodes).nodes {
		if node == nil {
			continue
		}
		// An autoscaler that restarts lifts its own taint, and pods would come back.
		if node.Deleting != deleting[position] {
			marking.Go(func() error { return marker.SetDeleting(ctx, node, deleting[position]) })
		}
		if !node.SparedUntil.IsZero() && time.Now().After(node.SparedUntil) {
			marking.Go(func() error { return marker.Spare(ctx, node, time.Time{}) })
		}
	}
	var toSpare []*machine.Node
	g.change(func(s *state) { toSpare, s.toSpare = s.toSpare, nil })
	for _, node := range toSpare {
		marking.Go(func() error { return g.spare(ctx, node) })
	}
	if err := marking.Wait(); err != nil && !errors.Is(err, context.Canceled) {
		g.warn("A Node can't be marked, which needs the rights to get and patch Nodes: %v", err)
	}
}

// beingDestroyed has the positions of the members whose deletion the cloud may have begun.
func (v *view) beingDestroyed() map[int]bool {
	positions := map[int]bool{}
	for d := range v.record.openDeletions {
		position, listed := v.snapshot.find(d.Member)
		if !listed {
			continue
		}
		positions[position] = d.inFlight() || v.snapshot.Members[position].State == Deleting
	}
	return positions
}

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
