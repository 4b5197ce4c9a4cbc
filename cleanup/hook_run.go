package cleanup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

// freshFor is how long a read may be acted on. Longer work reads again.
const freshFor = time.Minute

// errUnfinished marks a departure that needs a new read, though nothing failed.
var errUnfinished = errors.New("unfinished")

// reading is what one call of a hook's Find holds for.
type reading struct {
	step  Step
	stale time.Time
	live  *liveWatch
}

// startStep finds a batch's leftovers, and queues their removal.
func (w *worker) startStep(ctx context.Context, step Step, batch []Departure) {
	for _, d := range batch {
		w.queue.enter(d.Machine.ID)
	}
	found, err := w.find(ctx, w.hook, step, batch)
	toRemove := map[string][]Leftover{}
	for _, l := range found {
		if err == nil && !l.Later {
			toRemove[l.MachineID] = append(toRemove[l.MachineID], l)
		}
	}
	read := reading{step: step, stale: time.Now().Add(freshFor), live: &liveWatch{cleaner: w.Cleaner, batch: batch}}
	ended := map[string]error{}
	for _, d := range batch {
		if leftovers := toRemove[d.Machine.ID]; len(leftovers) > 0 {
			w.startRemovals(ctx, read, d.Machine.ID, leftovers)
		} else {
			ended[d.Machine.ID] = err
		}
	}
	if len(ended) > 0 {
		w.finish(ctx, step, ended)
	}
}

// startRemovals queues one machine's leftovers, and ends its step after the last.
func (w *worker) startRemovals(ctx context.Context, read reading, machineID string, leftovers []Leftover) {
	var removing sync.WaitGroup
	results := make([]error, len(leftovers))
	for i, l := range leftovers {
		place := w.queue.add(l)
		removing.Go(func() {
			place.awaitTurn(read.stale)
			outcome, err := w.remove(ctx, read, l)
			results[i] = err
			w.queue.end(place, outcome == Removed)
			w.tasks.Go(place.passOn)
		})
	}
	w.tasks.Go(func() {
		removing.Wait()
		w.finish(ctx, read.step, map[string]error{machineID: worst(results)})
	})
}

// worst returns a real failure before the mere need for a new read.
func worst(results []error) (err error) {
	for _, result := range results {
		if err == nil || errors.Is(err, errUnfinished) {
			err = cmp.Or(result, err)
		}
	}
	return err
}

func (c *Cleaner) find(ctx context.Context, hook Hook, step Step, batch []Departure) ([]Leftover, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	survey := Survey{Cloud: c.cloud.Name, Step: step, Departures: batch, PodCIDRs: c.policy.PodCIDRs}
	if c.cluster != nil {
		nodes, err := c.cluster.CurrentNodes(ctx)
		if err != nil {
			return nil, err
		}
		r, _ := c.read()
		survey.Live = liveNodes(nodes, r, batch)
		survey.provisional = step == After && c.allLookedAtAgain(batch)
	}
	found, err := hook.Find(ctx, survey)
	// What the Before step finds is journalled so that it can be restored. Routes are
	// journalled at every step, so that one which the CCM puts back is known as this
	// machine's.
	worthNoting := step == Before || hook.Name() == RoutesHook
	if err != nil || !worthNoting || len(found) == 0 {
		return found, err
	}
	return found, c.update(ctx, func(r *record) { r.note(hook.Name(), found) })
}

// allLookedAtAgain reports whether the routes of each departure are known already, and
// will be read again when its Node goes. See [Cleaner.linger].
func (c *Cleaner) allLookedAtAgain(batch []Departure) bool {
	_, index := c.read()
	return !slices.ContainsFunc(batch, func(d Departure) bool {
		e := index[d.Machine.ID]
		return e == nil || !e.Lingering || len(d.Seen) == 0 || e.task(RoutesHook).Retry.Tries > 0
	})
}

// note adds to what a hook has seen. An earlier pass may have removed some of
// it already, and that must still be restored if the machine stays.
func (r *record) note(hook string, found []Leftover) {
	index := r.byMachine()
	for _, l := range found {
		e := index[l.MachineID]
		if e == nil {
			continue
		}
		t := e.task(hook)
		t.Seen = append(slices.DeleteFunc(slices.Clone(t.Seen), func(seen Leftover) bool { return seen.Key == l.Key }), l)
		e.setTask(t)
	}
}

// remove removes a leftover whose turn has come, unless things have changed since it was read.
func (w *worker) remove(ctx context.Context, read reading, l Leftover) (Outcome, error) {
	outdated := !time.Now().Before(read.stale) || !w.stillAt(l.MachineID, read.step)
	if outdated || ctx.Err() != nil {
		return "", errUnfinished
	}
	stillNeeded := func() (bool, error) { return read.live.needs(l) }
	switch needed, err := stillNeeded(); {
	case needed && w.hook.Name() == RoutesHook:
		// A Node has just got the range. The route may still be dead, and in that Node's way.
		return "", errUnfinished
	case needed, err != nil:
		return "", err
	}
	// A busy load balancer can keep the request waiting until after the drain has been called off.
	withdrawn := func() (bool, error) {
		if !w.stillAt(l.MachineID, read.step) {
			return true, nil
		}
		return stillNeeded()
	}
	ctx, cancel := context.WithTimeout(precondition.Unless(ctx, withdrawn), callTimeout)
	defer cancel()
	outcome, err := w.remover.Remove(ctx, w.policy.mode(w.hook.Name()), w.hook, l)
	if errors.Is(err, precondition.ErrWithdrawn) {
		return "", errUnfinished
	}
	return outcome, err
}
