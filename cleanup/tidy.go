package cleanup

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/retry"
)

const (
	tidyEvery = 2 * time.Second
	// waitForMachine is how long a machine that outlives its Node is watched,
	// and waitForNode the reverse. What happens later is left to the sweep.
	waitForMachine, waitForNode = time.Hour, time.Hour
	// giveUpAfter bounds the journal when a hook keeps failing.
	giveUpAfter = 24 * time.Hour
)

// tidy settles open questions about machines and drops finished entries.
func (c *Cleaner) tidy(ctx context.Context) {
	if r, _ := c.read(); len(r.Entries) == 0 {
		return
	}
	c.confirm(ctx)
	var nodes *machine.Nodes
	if c.cluster != nil {
		nodes, _ = c.cluster.Nodes() // A stale snapshot only keeps an entry for longer.
	}
	var expired []entry
	err := c.update(ctx, func(r *record) {
		now := time.Now()
		expired = nil
		for i := range r.Entries {
			c.linger(&r.Entries[i], nodes)
		}
		r.Entries = slices.DeleteFunc(r.Entries, func(e entry) bool {
			age := now.Sub(e.Since)
			switch {
			case e.Stage == Leaving:
				return false
			case e.Stage == unconfirmed:
				return age > waitForMachine && e.Lookup.Tries > 0 && e.Lookup.LastError == "" || age > giveUpAfter
			case c.finished(&e):
				return !e.Lingering || age > waitForNode
			case now.Sub(retry.Latest(e.Since, c.startedAt())) > giveUpAfter:
				expired = append(expired, e)
				return true
			}
			return false
		})
	})
	if err != nil {
		return
	}
	for _, e := range expired {
		c.warn(event.CleanupFailed, "", "Gave up cleaning after %s; `tidyscale sweep` lists what is left", e.Machine)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.claimed, func(_ string, at time.Time) bool { return time.Since(at) > 2*abandonAfter })
}

// linger keeps a finished entry while its Node object exists, and has it
// checked once more when that goes: until then the cloud controller manager
// can put a route back.
func (c *Cleaner) linger(e *entry, nodes *machine.Nodes) {
	if e.Stage != Gone || !c.finished(e) {
		return
	}
	was := e.Lingering
	if e.Lingering = e.registered(nodes); was && !e.Lingering {
		for i := range e.Tasks {
			e.Tasks[i].Done, e.Tasks[i].DoneAt = After, time.Time{}
		}
	}
}

func (c *Cleaner) finished(e *entry) bool {
	return !slices.ContainsFunc(c.hooks, func(h Hook) bool {
		step, _ := e.next(h.Name(), 0)
		return step != ""
	})
}
