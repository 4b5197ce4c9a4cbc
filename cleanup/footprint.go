package cleanup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/budget"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/retry"
)

// lookUp journals the addresses of Leaving machines, because the proof of what
// was theirs vanishes with them.
func (c *Cleaner) lookUp(ctx context.Context) {
	c.repeat(ctx, func() time.Duration {
		ids, wait := c.undescribed()
		if len(ids) == 0 {
			return wait
		}
		if retry.Wait(ctx, gather, nil) {
			ids, _ = c.undescribed()
			c.describe(ctx, ids)
		}
		return firstRetry
	})
}

func (c *Cleaner) undescribed() (ids []string, wait time.Duration) {
	r, _ := c.read()
	now := time.Now()
	wait = slowestRetry
	for _, e := range r.Entries {
		switch {
		case e.Stage != Leaving || e.Described:
		case e.Lookup.Due(now):
			ids = append(ids, e.Machine.ID)
		default:
			wait = min(wait, e.Lookup.NextTry.Sub(now))
		}
	}
	return ids, wait
}

func (c *Cleaner) describe(ctx context.Context, ids []string) {
	if len(ids) == 0 {
		return
	}
	callCtx, cancel := context.WithTimeout(ctx, callTimeout)
	machines, err := c.cloud.Machines.Describe(callCtx, ids)
	cancel()
	// A failed update leaves the entries undescribed, so they come up again.
	_ = c.update(ctx, func(r *record) {
		index := r.byMachine()
		for _, id := range ids {
			e := index[id]
			if e == nil {
				continue
			}
			// What the Node watch knew stands in for a machine that someone
			// has already deleted, or a cloud that doesn't answer.
			e.addAddresses(c.residentAddresses(e.Departure))
			if e.Described = err == nil; err != nil {
				e.Lookup = e.Lookup.After(err.Error(), time.Now(), firstRetry, c.slowestRetry(Before))
			}
		}
		for _, m := range machines {
			if e := index[m.ID]; e != nil {
				e.addAddresses(m.Addresses)
			}
		}
	})
}

func (e *entry) addAddresses(addresses []machine.Address) {
	for _, address := range addresses {
		if !slices.Contains(e.Machine.Addresses, address) {
			e.Machine.Addresses = append(slices.Clip(e.Machine.Addresses), address)
		}
	}
}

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
		if e.Stage != unconfirmed && !c.abandoned(&e) || !e.Lookup.Due(began) || time.Since(began) > freshFor {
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
	return e.Stage == Leaving && time.Since(latest(c.claimedAt(e.Machine.ID), c.startedAt())) > abandonAfter
}
