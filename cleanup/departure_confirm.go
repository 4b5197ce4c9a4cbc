package cleanup

import (
	"context"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// confirm asks the cloud about machines that may be gone and that no node
// group is watching: those whose Node was deleted, and abandoned deletions.
func (c *Cleaner) confirm(ctx context.Context) {
	r, _ := c.read()
	type answer struct {
		stage Stage
		gone  bool
		err   error
	}
	answers := map[string]answer{}
	began := time.Now()
	for _, e := range r.Entries {
		if time.Since(began) > freshFor {
			// The first answers are getting old. The next round asks about the rest.
			break
		}
		inDoubt := e.phase() == confirming || c.abandoned(&e)
		if !inDoubt || !e.Lookup.Due(began) {
			continue
		}
		callCtx, cancel := context.WithTimeout(budget.With(ctx, budget.Normal), callTimeout)
		gone, err := c.cloud.Machines.Gone(callCtx, e.Machine.ID)
		cancel()
		answers[e.Machine.ID] = answer{e.Stage, gone, err}
	}
	if len(answers) == 0 {
		return
	}
	var departed []machine.Machine
	err := c.update(ctx, func(r *record) {
		now := time.Now()
		departed = nil
		for id, e := range r.byMachine() {
			switch a := answers[id]; {
			case a.stage != e.Stage:
			case a.err != nil:
				e.Lookup = e.Lookup.After(a.err.Error(), now, firstRetry, slowestRetry)
			case a.gone:
				e.enter(Gone, now)
				departed = append(departed, e.Machine)
			case c.abandoned(e):
				e.enter(Staying, now)
			default:
				e.Lookup = e.Lookup.After("", now, 2*firstRetry, slowestRetry)
			}
		}
	})
	if err != nil {
		return
	}
	for _, m := range departed {
		c.events(event.Event{Reason: event.NodeDeparted, Cloud: c.cloud.Name, Message: fmt.Sprintf("Machine %s is gone; cleaning up after it", m)})
	}
}

// abandonAfter is longer than any pause in a node group's work.
const abandonAfter = 15 * time.Minute

// abandoned reports whether a deletion has lost its node group, or the group
// its journal. The cloud then decides whether to clean up or to restore.
func (c *Cleaner) abandoned(e *entry) bool {
	deleting := e.phase() == describing || e.phase() == detaching
	return deleting && time.Since(retry.Latest(c.lastTracked(e.Machine.ID).at, c.startedAt())) > abandonAfter
}
