package nodegroups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// handOver tells cleanup where each deletion stands, and the operator and
// Kubernetes of those that were called off. What fails here is repeated in the
// loop's next round.
func (g *group) handOver(ctx context.Context) {
	var (
		news      []cleanup.Deletion
		announced []deletion
	)
	for _, d := range g.current().record().Deletions {
		if d.phase() == deletionDone {
			continue
		}
		if d.Member.ID != "" {
			departure := cleanup.Departure{Machine: d.Member.Machine, Node: d.Node, Group: g.id, Began: d.At}
			news = append(news, cleanup.Deletion{Departure: departure, Stage: d.stage(), Unsent: d.phase() == deletionPending})
		}
		if d.phase() == deletionEnded && g.announce(ctx, d) {
			announced = append(announced, d)
		}
	}
	cleanupKnows := len(news) == 0 || g.cloud.Cleaner.Track(ctx, news) == nil
	if len(announced) == 0 {
		return
	}
	_ = g.update(ctx, func(t *txn) error {
		t.markAnnounced(announced, cleanupKnows)
		return nil
	})
}

func (d deletion) stage() cleanup.Stage {
	switch {
	case d.open():
		return cleanup.Leaving
	case d.calledOff():
		return cleanup.Staying
	}
	return cleanup.Gone
}

// announce says why a machine stays, and hands its Node back to the scheduler. It
// reports whether that is done. It is repeated until Announced is journalled, so that a
// crash can't leave the Node cordoned.
func (g *group) announce(ctx context.Context, d deletion) (done bool) {
	if d.Announced || !d.calledOff() {
		return true
	}
	g.emit(event.Event{
		Reason: event.DeletionFailed, Warning: true, Object: objectOf(d.Node),
		Message: fmt.Sprintf("%s stays in the group and returns to its load balancers: %s", d.Member.label(), d.Retry.LastError),
	})
	// After a withdrawal the Node is schedulable already.
	if d.End != failed || d.Node == nil || g.provider.cluster == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var err error
	// A frozen group shields all its Nodes, by its minimum.
	if g.current().record().Frozen == "" {
		err = g.spare(ctx, d.Node)
	}
	err = errors.Join(err, g.provider.cluster.Uncordon(ctx, d.Node))
	if err != nil {
		g.warn("Node %s stays and can't be made schedulable again: %v", d.Node.Name, err)
	}
	return err == nil
}

func (t *txn) markAnnounced(announced []deletion, cleanupKnows bool) {
	for i := range t.Deletions {
		d := &t.Deletions[i]
		same := func(other deletion) bool { return other.Member.Key == d.Member.Key && other.At.Equal(d.At) }
		if d.phase() != deletionEnded || !slices.ContainsFunc(announced, same) {
			continue
		}
		d.Announced = true
		if cleanupKnows {
			d.makeTombstone()
		}
	}
}

// makeTombstone keeps only what the answer to a repeated request needs.
func (d *deletion) makeTombstone() {
	d.Settled = true
	d.Member.Addresses = nil
	d.delivery = delivery{Retry: d.Retry}
	if d.Node != nil {
		d.Node = &machine.Node{Name: d.Node.Name}
	}
}
