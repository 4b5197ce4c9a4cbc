package cleanup

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

// shareReadsFor is how long the backends hook puts off a second look while it is
// still taking other machines out. Nothing waits for that look.
const shareReadsFor = time.Minute

// worker takes one hook through its steps. Departures that are due together share
// a read. From there each goes on by itself, and is journalled as soon as it is done.
type worker struct {
	*Cleaner
	hook  Hook
	queue *queue
	tasks sync.WaitGroup
}

func (w *worker) run(ctx context.Context) {
	defer w.tasks.Wait()
	w.repeat(ctx, func() time.Duration {
		step, batch, wait := w.due()
		if len(batch) == 0 {
			return wait
		}
		w.log.Debug("Running a step of a hook", "cloud", w.cloud.Name, "hook", w.hook.Name(), "step", step, "machines", len(batch))
		if step == restore {
			w.startRestoring(ctx, batch)
		} else {
			w.startStep(ctx, step, batch)
		}
		return 0
	})
}

// due returns the most pressing step and the departures that are ready for it,
// or else how long to wait.
func (w *worker) due() (Step, []Departure, time.Duration) {
	// Read first, or a step that has just ended would look idle and not done.
	busy := w.queue.busy()
	r, _ := w.read()
	now := time.Now()
	wait := slowestRetry
	batches := map[Step][]Departure{}
	var early []Departure
	for _, e := range r.Entries {
		step, at := w.nextStep(&e, len(busy) > 0)
		if step == "" || busy[e.Machine.ID] {
			continue
		}
		d := e.Departure
		d.Seen = e.task(w.hook.Name()).Seen
		if !at.After(now) {
			batches[step] = append(batches[step], d)
			continue
		}
		wait = min(wait, at.Sub(now))
		sharesRead := step == After && e.task(w.hook.Name()).Retry.Due(now)
		nearlyDue := step == Recheck && at.Sub(now) < w.policy.RecheckAfter/2
		if sharesRead || nearlyDue {
			early = append(early, d)
		}
	}
	for _, step := range []Step{restore, Before, After, Recheck} {
		if len(batches[step]) > 0 {
			return step, append(batches[step], w.thoseAt(step, early)...), 0
		}
	}
	return "", nil, wait
}

// nextStep is [entry.nextStep], with the delays that only the worker knows of.
func (w *worker) nextStep(e *entry, othersBusy bool) (Step, time.Time) {
	step, at := e.nextStep(w.hook.Name(), w.policy.RecheckAfter)
	switch {
	case e.phase() == detaching && w.lastTracked(e.Machine.ID).at.IsZero():
		// After a restart no backend goes until the node group calls Track again,
		// because the deletion may have been called off.
		return "", time.Time{}
	case step == restore:
		return step, retry.Latest(at, retry.Latest(e.Since, w.queue.lastBusy(e.Machine.ID)).Add(readsCatchUp))
	case step == After && w.hook.Name() == BackendsHook && othersBusy:
		return step, retry.Latest(at, e.Since.Add(shareReadsFor))
	}
	return step, at
}

func (w *worker) thoseAt(step Step, departures []Departure) (at []Departure) {
	for _, d := range departures {
		if w.stillAt(d.Machine.ID, step) {
			at = append(at, d)
		}
	}
	return at
}

func (w *worker) stillAt(machineID string, step Step) bool {
	_, index := w.read()
	return index[machineID].at(w.hook.Name(), step)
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
	switch step {
	case Before:
		return max(c.policy.DetachTimeout/8, firstRetry)
	case restore:
		return slowestUrgentRetry
	}
	return slowestRetry
}

// slowestRetryOf is short while scale-ups may be waiting for the step.
func (w *worker) slowestRetryOf(e *entry, step Step) time.Duration {
	if w.hook.Name() == RoutesHook && step == After && !w.longStuck(e) {
		return slowestUrgentRetry
	}
	return w.slowestRetry(step)
}

// finish journals how a step went for some machines, and frees them for the next.
func (w *worker) finish(ctx context.Context, step Step, results map[string]error) {
	if w.recordStep(ctx, step, results) != nil {
		// The step will be repeated, and that must not use up the API budget.
		retry.Wait(ctx, 5*firstRetry, nil)
	}
	for machineID := range results {
		w.queue.leave(machineID)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.announce()
}

func (w *worker) recordStep(ctx context.Context, step Step, results map[string]error) error {
	hook := w.hook.Name()
	var failing []string
	err := w.update(ctx, func(r *record) {
		now := time.Now()
		index := r.byMachine()
		failing = nil
		for machineID, failure := range results {
			e := index[machineID]
			if !e.at(hook, step) || errors.Is(failure, errUnfinished) {
				continue
			}
			t := e.task(hook)
			if failure == nil {
				t = task{Hook: hook, Done: step, DoneAt: now, Seen: t.Seen}
			} else {
				t.Retry = t.Retry.After(failure.Error(), now, firstRetry, w.slowestRetryOf(e, step))
			}
			if t.Retry.Lasting() {
				failing = append(failing, t.Retry.LastError)
			}
			e.setTask(t)
		}
	})
	for _, cause := range failing {
		w.warn(event.CleanupFailed, hook, "The %s step keeps failing and will be tried again: %s", step, cause)
	}
	return err
}
