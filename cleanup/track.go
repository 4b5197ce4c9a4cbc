package cleanup

import (
	"context"
	"slices"
	"time"
)

// Deletion is a node group's word on a machine that it was asked to delete.
type Deletion struct {
	Departure
	Stage Stage
}

// Track journals where some deletions stand. Saying the same again changes
// nothing. A group must keep repeating its Leaving ones, or they count as
// abandoned.
func (c *Cleaner) Track(ctx context.Context, deletions []Deletion) error {
	now := time.Now()
	c.claim(deletions, now)
	_, index := c.read()
	if index != nil && !slices.ContainsFunc(deletions, func(d Deletion) bool { return d.moves(index[d.Machine.ID]) }) {
		return nil
	}
	return c.update(ctx, func(r *record) {
		index := r.byMachine()
		var added []entry
		for _, d := range deletions {
			switch e := index[d.Machine.ID]; {
			case !d.moves(e):
			case e == nil:
				added = append(added, entry{Departure: d.Departure, Stage: d.Stage, Since: now})
			default:
				e.follow(d, now)
			}
		}
		r.Entries = append(r.Entries, added...)
	})
}

// follow moves an entry on to d's stage.
func (e *entry) follow(d Deletion, now time.Time) {
	e.Group = d.Group
	if d.Node != nil {
		// The machine may have registered anew since the entry was made.
		e.Node = d.Node
	}
	if d.Stage == Leaving {
		e.Began, e.Described = d.Began, false
		e.Tasks = slices.DeleteFunc(e.Tasks, func(t task) bool { return t.Done == undo })
	}
	e.enter(d.Stage, now)
}

// moves reports whether d is news to e, which may be nil. Gone is final.
func (d Deletion) moves(e *entry) bool {
	if e == nil {
		return d.Stage != Staying
	}
	return e.Stage != d.Stage && e.Stage != Gone
}

func (c *Cleaner) claim(deletions []Deletion, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := false
	for _, d := range deletions {
		if d.Stage != Leaving {
			delete(c.claimed, d.Machine.ID)
			continue
		}
		fresh = fresh || c.claimed[d.Machine.ID].IsZero()
		c.claimed[d.Machine.ID] = now
	}
	if fresh {
		c.announce()
	}
}

func (c *Cleaner) claimedAt(machineID string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.claimed[machineID]
}

func (c *Cleaner) progressAt(hook string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress[hook]
}

// Holds reports whether the deletion of a machine should wait for its
// footprint, its Before hooks or the drain delay. Hooks that get nowhere have
// a limited time, counted from since: a stuck cleanup never stops scaling.
func (c *Cleaner) Holds(machineID string, since time.Time) bool {
	now := time.Now()
	_, index := c.read()
	e := index[machineID]
	limit := latest(since, c.startedAt()).Add(c.policy.DetachTimeout)
	switch {
	case e != nil && e.Stage == Gone:
		return false
	case e == nil || e.Stage != Leaving || !e.Described:
		return now.Before(limit)
	}
	detached := e.Since
	for _, hook := range c.hooks {
		t := e.task(hook.Name())
		if t.Done == "" {
			t.DoneAt = latest(limit, c.patience(e, t, c.policy.DetachTimeout))
		}
		detached = latest(detached, t.DoneAt)
	}
	if e.Node != nil {
		detached = detached.Add(c.policy.DrainDelay)
	}
	return now.Before(detached)
}

// Crowded reports whether a machine asked for at since should wait, because it
// could inherit an address that old routes still lead to.
func (c *Cleaner) Crowded(since time.Time) bool {
	if c.cloud.Router == nil || c.policy.mode(RoutesHook) != Enforce {
		return false
	}
	now := time.Now()
	if !now.Before(latest(since, c.startedAt()).Add(c.policy.CreateWait)) {
		return false
	}
	r, index := c.read()
	if index == nil {
		// The journal is about to open, unless it is in trouble.
		return c.journalTrouble() == nil
	}
	return slices.ContainsFunc(r.Entries, func(e entry) bool {
		t := e.task(RoutesHook)
		unknownOrRouted := e.Stage == Leaving && (t.Done == "" || len(t.Seen) > 0)
		uncleaned := e.Stage == Gone && t.Done == ""
		// A departure that has been stuck for long delays nobody.
		return (unknownOrRouted || uncleaned) && now.Before(c.patience(&e, t, 5*c.policy.CreateWait))
	})
}

// patience returns when waiting for a task ends. Time spent in the queue of a
// hook that is getting on with its work does not count, nor does downtime.
func (c *Cleaner) patience(e *entry, t task, limit time.Duration) time.Time {
	since := latest(e.Since, c.startedAt())
	if t.Retry.Tries == 0 {
		since = latest(since, c.progressAt(t.Hook))
	}
	return since.Add(limit)
}

// Departing reports whether a machine is being deleted or was just cleaned up after.
func (c *Cleaner) Departing(machineID string) bool {
	_, index := c.read()
	e := index[machineID]
	return e != nil && (e.Stage == Leaving || e.Stage == Gone)
}
