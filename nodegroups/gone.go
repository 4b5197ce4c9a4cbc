package nodegroups

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/internal/budget"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/retry"
)

// verdict is the cloud's answer on whether a machine is gone.
type verdict struct {
	gone bool
	err  error
}

// askWhoIsGone asks about each deleted machine that is no longer listed. A
// list can miss a live machine, and its routes must not go on that evidence.
func (g *group) askWhoIsGone(ctx context.Context) map[string]verdict {
	s := g.current()
	draft := s.record().Clone()
	ids := g.begin(s, &draft).unlisted()
	ctx, cancel := context.WithTimeout(budget.With(ctx, budget.Urgent), callTimeout)
	defer cancel()
	answers := make([]verdict, len(ids))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, id := range ids {
		asking.Go(func() error {
			gone, err := g.cloud.Machines.Gone(ctx, id)
			answers[i] = verdict{gone: gone && err == nil, err: err}
			return nil
		})
	}
	_ = asking.Wait() // Each answer carries its own error.
	verdicts := make(map[string]verdict, len(ids))
	for i, id := range ids {
		verdicts[id] = answers[i]
	}
	return verdicts
}

// unlisted returns the ids of deleted machines that have left the group, and
// whose end it is time to ask the cloud about.
func (t *turn) unlisted() []string {
	var ids []string
	for d := range t.openDeletions {
		if _, listed := t.seen.find(d.Member); !listed && d.Member.ID != "" && d.Retry.Due(t.now) {
			ids = append(ids, d.Member.ID)
		}
	}
	return ids
}

// confirm ends the deletions whose machines the cloud says are gone.
func (t *turn) confirm(verdicts map[string]verdict) {
	for d := range t.openDeletions {
		position, listed := t.seen.find(d.Member)
		if listed {
			if m := t.seen.Members[position]; m.State == Deleting && m.Failure != nil {
				d.Retry.LastError = retry.Brief(m.Failure.Message)
				t.warn(event.GroupTrouble, d.Node, "%s is stuck in deletion: %s", d.Member.label(), d.Retry.LastError)
			}
			continue
		}
		v, asked := verdicts[d.Member.ID]
		switch {
		case d.Member.ID == "" || v.gone:
			d.End, d.Ended, d.Retry = gone, t.now, retry.State{}
			t.tell(event.MachineDeleted, d.Node, "%s is gone", d.Member.label())
		case !asked:
		case v.err != nil:
			d.Retry = d.Retry.After(v.err.Error(), t.now, t.spec.Pace.Active, slowestRetry)
		case !d.sent() && d.Retry.Lasting():
			t.callOff(d, failed, "it has left the group and still exists")
		default:
			d.Retry = d.Retry.After("the machine has left the group and still exists", t.now, t.spec.Pace.Active, slowestRetry)
		}
	}
}
