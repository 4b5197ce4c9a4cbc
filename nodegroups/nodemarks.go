package nodegroups

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// markTimeout bounds the delay that a slow API server adds to a deletion.
const markTimeout = 5 * time.Second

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
	}
	for _, node := range g.strays(v, nodes) {
		marking.Go(func() error { return marker.SetDeleting(ctx, node, false) })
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

// strays returns the Nodes that still have the taint although their deletion was
// called off or dropped. Their machines may have left the group.
func (g *group) strays(v *view, nodes *machine.Nodes) (strays []*machine.Node) {
	going := map[string]bool{}
	watched := slices.Clone(g.current().tainted)
	for _, d := range v.record.Deletions {
		if d.Node != nil && !d.calledOff() {
			going[d.Node.Name] = true
		}
		if d.Node != nil && d.End != gone && !slices.Contains(watched, d.Node.Name) {
			watched = append(watched, d.Node.Name)
		}
	}
	watched = slices.DeleteFunc(watched, func(name string) bool { return nodes.Named(name) == nil || !nodes.Named(name).Deleting })
	g.change(func(s *state) { s.tainted = watched })
	for _, name := range watched {
		// The Node of a machine that is long gone is not Ready, and keeps the taint.
		if node := nodes.Named(name); node.Ready && !going[name] {
			strays = append(strays, node)
		}
	}
	return strays
}
