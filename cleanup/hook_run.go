package cleanup

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

const (
	// freshFor is how long a read may be acted on. Longer work reads again.
	freshFor = time.Minute
	// removalsAtOnce lets an adapter confirm several removals with one request,
	// and is few enough that the last in its queue doesn't wait for long.
	removalsAtOnce = 10
)

// errUnfinished marks a departure that needs a new read, though nothing failed.
var errUnfinished = errors.New("unfinished")

// runStep finds and removes a batch's leftovers. It returns what went wrong, by machine.
func (c *Cleaner) runStep(ctx context.Context, hook Hook, step Step, batch []Departure) map[string]error {
	failures := map[string]error{}
	found, err := c.find(ctx, hook, step, batch)
	if err != nil {
		for _, d := range batch {
			failures[d.Machine.ID] = err
		}
		return failures
	}
	var (
		stale    = time.Now().Add(freshFor)
		live     = &liveWatch{cleaner: c, batch: batch}
		results  = make([]error, len(found))
		removing errgroup.Group
	)
	removing.SetLimit(removalsAtOnce)
	for i, l := range found {
		if l.Later {
			continue
		}
		removing.Go(func() error {
			results[i] = errUnfinished
			if time.Now().Before(stale) && c.stillAt(l.MachineID, hook.Name(), step) {
				results[i] = c.remove(ctx, hook, l, live)
			}
			return nil
		})
	}
	_ = removing.Wait() // Each removal has its own result.
	for i, err := range results {
		id := found[i].MachineID
		// A real failure says more than the need for a new read.
		noneYet := failures[id] == nil || errors.Is(failures[id], errUnfinished)
		if err != nil && noneYet {
			failures[id] = err
		}
	}
	return failures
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

func (c *Cleaner) remove(ctx context.Context, hook Hook, l Leftover, live *liveWatch) error {
	stillNeeded := func() (bool, error) { return live.needs(l) }
	if needed, err := stillNeeded(); err != nil || needed {
		return err
	}
	ctx, cancel := context.WithTimeout(precondition.Unless(ctx, stillNeeded), callTimeout)
	defer cancel()
	outcome, err := c.remover.Remove(ctx, c.policy.mode(hook.Name()), hook, l)
	if errors.Is(err, precondition.ErrWithdrawn) {
		return errUnfinished
	}
	if outcome == Removed {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.progress[hook.Name()] = time.Now()
	}
	return err
}
