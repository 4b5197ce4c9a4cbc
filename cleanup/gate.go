package cleanup

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// Holds reports whether the deletion of a machine should wait for its
// addresses to be saved, its Before hooks or the drain delay. Hooks that get nowhere have
// a limited time, counted from since: a stuck cleanup never stops scaling.
func (c *Cleaner) Holds(machineID string, since time.Time) bool {
	now := time.Now()
	_, index := c.read()
	e := index[machineID]
	limit := retry.Latest(since, c.startedAt()).Add(c.policy.DetachTimeout)
	switch {
	case e != nil && e.phase() == cleaning:
		return false
	case e == nil || e.phase() != detaching:
		return now.Before(limit)
	}
	detached := e.Since
	for _, hook := range c.hooks {
		t := e.task(hook.Name())
		if t.Done == "" {
			// A hook that is not done counts as done at its time limit.
			t.DoneAt = retry.Latest(limit, c.waitEnds(e, t, c.policy.DetachTimeout))
		}
		detached = retry.Latest(detached, t.DoneAt)
	}
	if e.Node != nil {
		detached = detached.Add(c.policy.DrainDelay)
	}
	return now.Before(detached)
}

// Crowded reports whether a machine asked for at since should wait, because it
// could inherit an address that old routes still lead to.
func (c *Cleaner) Crowded(since time.Time) bool {
	if !c.removesRoutes() {
		return false
	}
	now := time.Now()
	if !now.Before(retry.Latest(since, c.startedAt()).Add(c.policy.CreateWait)) {
		return false
	}
	r, index := c.read()
	if index == nil {
		// The journal is about to open, unless it is in trouble.
		return c.journalTrouble() == nil
	}
	return slices.ContainsFunc(r.Entries, func(e entry) bool {
		// A departure that has been stuck for long delays nobody.
		return e.mayHaveRoutes() && now.Before(c.waitEnds(&e, e.task(RoutesHook), 5*c.policy.CreateWait))
	})
}

func (c *Cleaner) removesRoutes() bool {
	return c.cloud.Router != nil && c.policy.mode(RoutesHook) == Enforce
}

// mayHaveRoutes reports whether a route may still lead through the machine's address.
func (e *entry) mayHaveRoutes() bool {
	t := e.task(RoutesHook)
	hadRoutes := len(t.Seen) > 0
	switch e.phase() {
	case describing, detaching:
		return t.Done == "" || hadRoutes
	case cleaning:
		// While the Node exists, the cloud controller manager may put a route back. If
		// the Node is still there at the recheck, no controller seems to run, and
		// scale-ups wait no longer.
		mayComeBack := hadRoutes && e.Lingering && t.Done == After
		return t.Done == "" || mayComeBack
	}
	return false
}

// waitEnds returns when waiting for a task ends. The time starts again when this replica
// takes the lead. Until the task fails, it also starts again whenever its hook removes
// something.
func (c *Cleaner) waitEnds(e *entry, t task, limit time.Duration) time.Time {
	since := retry.Latest(e.Since, c.startedAt())
	if t.Retry.Tries == 0 {
		since = retry.Latest(since, c.progressAt(t.Hook))
	}
	return since.Add(limit)
}

func (c *Cleaner) progressAt(hook string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress[hook]
}

// Departing reports whether a machine is being deleted or was just cleaned up after.
func (c *Cleaner) Departing(machineID string) bool {
	_, index := c.read()
	e := index[machineID]
	if e == nil {
		return false
	}
	phase := e.phase()
	return phase == describing || phase == detaching || phase == cleaning
}

// JournalOpen reports whether [Cleaner.Departing] can be believed.
func (c *Cleaner) JournalOpen() bool {
	_, index := c.read()
	return index != nil
}
