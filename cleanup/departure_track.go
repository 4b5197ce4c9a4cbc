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
	// Unsent is set while the cloud has not been asked, so that the address is still taken.
	Unsent bool
}

// tracking is a node group's latest word on a Leaving machine.
type tracking struct {
	at     time.Time
	unsent bool
}

// Track journals where some deletions stand. Saying the same again changes
// nothing. A group must keep repeating its Leaving ones, or they count as
// abandoned.
func (c *Cleaner) Track(ctx context.Context, deletions []Deletion) error {
	now := time.Now()
	c.noteTracked(deletions, now)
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
		c.lingerAll(r, now)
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
		e.dropRestored()
	}
	e.enter(d.Stage, now)
}

// moves reports whether d is news to e, which may be nil. Gone is final.
func (d Deletion) moves(e *entry) bool {
	if e == nil || e.phase() == draining {
		return d.Stage != Staying
	}
	return e.Stage != d.Stage && e.phase() != cleaning
}

func (c *Cleaner) noteTracked(deletions []Deletion, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fresh := false
	for _, d := range deletions {
		if d.Stage != Leaving {
			delete(c.tracked, d.Machine.ID)
			continue
		}
		earlier, known := c.tracked[d.Machine.ID]
		fresh = fresh || !known || earlier.unsent != d.Unsent
		c.tracked[d.Machine.ID] = tracking{at: now, unsent: d.Unsent}
	}
	if fresh {
		c.announce()
	}
}

func (c *Cleaner) lastTracked(machineID string) tracking {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tracked[machineID]
}
