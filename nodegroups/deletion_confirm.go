package nodegroups

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

// goneAnswer is the cloud's answer on whether a machine is gone.
type goneAnswer struct {
	gone bool
	err  error
}

// askWhoIsGone asks about each deleted machine that is no longer listed. A
// list can miss a live machine, and its routes must not go on that evidence.
func (g *group) askWhoIsGone(ctx context.Context) map[string]goneAnswer {
	s := g.current()
	draft := s.record().Clone()
	ids := g.begin(s, &draft).unlistedMachines()
	ctx, cancel := context.WithTimeout(budget.With(ctx, budget.Urgent), callTimeout)
	defer cancel()
	answers := make([]goneAnswer, len(ids))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, id := range ids {
		asking.Go(func() error {
			gone, err := g.cloud.Machines.Gone(ctx, id)
			answers[i] = goneAnswer{gone: gone && err == nil, err: err}
			return nil
		})
	}
	_ = asking.Wait() // Each answer carries its own error.
	byID := make(map[string]goneAnswer, len(ids))
	for i, id := range ids {
		byID[id] = answers[i]
	}
	return byID
}

// unlistedMachines returns the ids of deleted machines that have left the group,
// and that it is time to ask the cloud about.
func (t *txn) unlistedMachines() []string {
	var ids []string
	for d := range t.openDeletions {
		if t.nextDeletionStep(d) == confirmGone && d.Member.ID != "" && d.Retry.Due(t.now) {
			ids = append(ids, d.Member.ID)
		}
	}
	return ids
}

// confirmGone ends the deletion of an unlisted member, if the cloud says that
// its machine is gone.
func (t *txn) confirmGone(d *deletion, answers map[string]goneAnswer) {
	answer, asked := answers[d.Member.ID]
	neverHadMachine := d.Member.ID == ""
	switch {
	case neverHadMachine, answer.gone:
		d.End, d.Ended, d.Retry = gone, t.now, retry.State{}
		t.emit(event.MachineDeleted, d.Node, "%s is gone", d.Member.label())
	case !asked:
	case answer.err != nil:
		d.Retry = d.Retry.After(answer.err.Error(), t.now, t.spec.Pace.Active, slowestRetry)
	case d.phase() == deletionPending && d.Retry.Lasting():
		t.callOff(d, failed, "it has left the group and still exists")
	default:
		d.Retry = d.Retry.After("the machine has left the group and still exists", t.now, t.spec.Pace.Active, slowestRetry)
	}
}
