package cleanup

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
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
	r, index := c.read()
	for _, q := range c.queues {
		q.forget(func(machineID string) bool { return index[machineID].needsQueueHistory() })
	}
	if len(r.Entries) == 0 {
		return
	}
	c.confirm(ctx)
	var expired []entry
	err := c.update(ctx, func(r *record) {
		now := time.Now()
		expired = nil
		c.lingerAll(r, now)
		r.Entries = slices.DeleteFunc(r.Entries, func(e entry) bool {
			age := now.Sub(e.Since)
			switch phase := e.phase(); {
			case e.Stage == Leaving:
				return false
			case phase == confirming:
				machineExists := e.Lookup.Tries > 0 && e.Lookup.LastError == ""
				outlivesNode := machineExists && age > waitForMachine
				return outlivesNode || age > giveUpAfter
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
	maps.DeleteFunc(c.tracked, func(_ string, t tracking) bool { return time.Since(t.at) > 2*abandonAfter })
}

func (c *Cleaner) finished(e *entry) bool {
	return !slices.ContainsFunc(c.hooks, func(h Hook) bool {
		step, _ := e.nextStep(h.Name(), 0)
		return step != ""
	})
}

// needsQueueHistory is true while a deletion waits, and until its backends are
// restored. e may be nil.
func (e *entry) needsQueueHistory() bool {
	return e != nil && (e.Stage == Leaving || e.Stage == Staying)
}
