package cleanup

import (
	"context"
	"errors"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

// work takes one hook through its steps, many departures at a time.
func (c *Cleaner) work(ctx context.Context, hook Hook) {
	c.repeat(ctx, func() time.Duration {
		step, batch, wait := c.due(hook.Name())
		if len(batch) == 0 {
			return wait
		}
		var failures map[string]error
		if step == restore {
			failures = c.restore(ctx, hook, batch)
		} else {
			failures = c.runStep(ctx, hook, step, batch)
		}
		if c.recordStep(ctx, hook.Name(), step, batch, failures) != nil {
			return 5 * firstRetry
		}
		return 0
	})
}

// due returns the most pressing step and the departures that are ready for it,
// or else how long to wait.
func (c *Cleaner) due(hook string) (Step, []Departure, time.Duration) {
	r, _ := c.read()
	now := time.Now()
	wait := slowestRetry
	batches := map[Step][]Departure{}
	var early []Departure
	for _, e := range r.Entries {
		step, at := e.nextStep(hook, c.policy.RecheckAfter)
		// After a restart no backend goes until the node group calls Track again,
		// because the deletion may have been called off.
		awaitsGroup := step == Before && c.lastTracked(e.Machine.ID).IsZero()
		if step == "" || awaitsGroup {
			continue
		}
		if step == restore {
			at = retry.Latest(at, c.progressAt(hook).Add(readsCatchUp))
		}
		d := e.Departure
		d.Seen = e.task(hook).Seen
		if !at.After(now) {
			batches[step] = append(batches[step], d)
			continue
		}
		wait = min(wait, at.Sub(now))
		if step == Recheck && at.Sub(now) < c.policy.RecheckAfter/2 {
			early = append(early, d)
		}
	}
	// A recheck that is nearly due shares the reads of one that is.
	if len(batches[Recheck]) > 0 {
		batches[Recheck] = append(batches[Recheck], early...)
	}
	for _, step := range []Step{restore, Before, After, Recheck} {
		if len(batches[step]) > 0 {
			return step, batches[step], 0
		}
	}
	return "", nil, wait
}

func (c *Cleaner) stillAt(machineID, hook string, step Step) bool {
	_, index := c.read()
	return index[machineID].at(hook, step)
}

// at reports whether step is what the hook has to do next for e, which may be nil.
func (e *entry) at(hook string, step Step) bool {
	if e == nil {
		return false
	}
	next, _ := e.nextStep(hook, 0)
	return next == step
}

// slowestRetry gives a Before step several tries within its time limit.
func (c *Cleaner) slowestRetry(step Step) time.Duration {
	if step == Before {
		return max(c.policy.DetachTimeout/8, firstRetry)
	}
	return slowestRetry
}

// recordStep journals how a step went.
func (c *Cleaner) recordStep(ctx context.Context, hook string, step Step, batch []Departure, failures map[string]error) error {
	var failing []string
	err := c.update(ctx, func(r *record) {
		now := time.Now()
		index := r.byMachine()
		failing = nil
		for _, d := range batch {
			e, failure := index[d.Machine.ID], failures[d.Machine.ID]
			if !e.at(hook, step) || errors.Is(failure, errUnfinished) {
				continue
			}
			t := e.task(hook)
			if failure == nil {
				t = task{Hook: hook, Done: step, DoneAt: now, Seen: t.Seen}
			} else {
				t.Retry = t.Retry.After(failure.Error(), now, firstRetry, c.slowestRetry(step))
			}
			if t.Retry.Lasting() {
				failing = append(failing, t.Retry.LastError)
			}
			e.setTask(t)
		}
	})
	for _, cause := range failing {
		c.warn(event.CleanupFailed, hook, "The %s step keeps failing and will be tried again: %s", step, cause)
	}
	return err
}
