package nodegroups

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// settle tells cleanup where each deletion stands, and everyone else of those
// that were called off. What fails here is repeated in the next round.
func (g *group) settle(ctx context.Context) {
	var (
		news      []cleanup.Deletion
		announced []deletion
	)
	for _, d := range g.current().record().Deletions {
		if d.Settled {
			continue
		}
		if d.Member.ID != "" {
			departure := cleanup.Departure{Machine: d.Member.Machine, Node: d.Node, Group: g.id, Began: d.At}
			news = append(news, cleanup.Deletion{Departure: departure, Stage: d.stage()})
		}
		if !d.open() && (d.Announced || g.announce(ctx, d)) {
			announced = append(announced, d)
		}
	}
	tracked := len(news) == 0 || g.cloud.Cleaner.Track(ctx, news) == nil
	if len(announced) == 0 {
		return
	}
	_ = g.update(ctx, func(t *turn) error {
		t.markAnnounced(announced, tracked)
		return nil
	})
}

// announce says why a machine stays, and hands its Node back to the scheduler.
// It is apart from the turn that ended the deletion, so a crash can't lose it.
func (g *group) announce(ctx context.Context, d deletion) bool {
	if d.End == gone {
		return true
	}
	g.emit(event.Event{
		Reason: event.DeletionFailed, Warning: true, Object: object(d.Node),
		Message: fmt.Sprintf("%s stays in the group and returns to its load balancers: %s", d.Member.label(), d.Retry.LastError),
	})
	if d.End != failed || d.Node == nil || g.provider.cluster == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err := g.provider.cluster.Uncordon(ctx, d.Node)
	if err != nil {
		g.warn("Node %s stays and can't be made schedulable again: %v", d.Node.Name, err)
	}
	return err == nil
}

func (d deletion) stage() cleanup.Stage {
	switch d.End {
	case "":
		return cleanup.Leaving
	case gone:
		return cleanup.Gone
	}
	return cleanup.Staying
}

// markAnnounced also shrinks settled deletions to what a repeated request needs.
func (t *turn) markAnnounced(announced []deletion, settled bool) {
	for i := range t.Deletions {
		d := &t.Deletions[i]
		if d.open() || d.Settled || !slices.ContainsFunc(announced, func(e deletion) bool { return e.Member.Key == d.Member.Key && e.At.Equal(d.At) }) {
			continue
		}
		if d.Announced, d.Settled = true, settled; !settled {
			continue
		}
		d.Member.Addresses, d.delivery = nil, delivery{Retry: d.Retry}
		if d.Node != nil {
			d.Node = &machine.Node{Name: d.Node.Name}
		}
	}
}

// waitsForCleanup reports whether news from cleanup may let some work go ahead.
func (r *record) waitsForCleanup() bool {
	return r.Resize == nil && (slices.ContainsFunc(r.Launches, func(l launch) bool { return l.open() && !l.sent() }) ||
		slices.ContainsFunc(r.Deletions, func(d deletion) bool { return d.open() && !d.accepted() }))
}
