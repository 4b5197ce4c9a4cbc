package cleanup

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// Holds reports whether the deletion of a machine should wait for its addresses
// to be saved, for its Before hooks or for the drain delay.
//
// Each hook has DetachTimeout, so that a stuck cleanup never stops scaling. The
// clock starts at since, which the caller moves on by the length of each outage.
// It stands still while the machine waits for removals that work.
func (c *Cleaner) Holds(machineID string, since time.Time) bool {
	_, index := c.read()
	return time.Now().Before(c.releaseTime(index[machineID], since))
}

// releaseTime returns when a machine may be deleted. e may be nil.
func (c *Cleaner) releaseTime(e *entry, since time.Time) time.Time {
	limit := retry.Latest(since, c.startedAt()).Add(c.policy.DetachTimeout)
	switch {
	case e != nil && e.phase() == cleaning:
		return time.Time{}
	case e == nil || e.phase() != detaching:
		return limit
	}
	detached := e.Since
	for name, q := range c.queues {
		ends := limit.Add(q.credit(e.Machine.ID))
		if t := e.task(name); t.Done != "" && t.DoneAt.Before(ends) {
			ends = t.DoneAt
		}
		detached = retry.Latest(detached, ends)
	}
	if e.Node == nil {
		return detached
	}
	return detached.Add(c.policy.DrainDelay)
}

// Crowded reports whether a machine asked for at since should wait, because an
// address is free, or is being freed, and an old route may still lead to it.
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
	return slices.ContainsFunc(r.Entries, func(e entry) bool { return e.mayHaveRoutes() && c.freesAddress(&e) && !c.longStuck(&e) })
}

// longStuck is true of a departure that has taken so long that no scale-up waits for it.
func (c *Cleaner) longStuck(e *entry) bool {
	return time.Since(retry.Latest(e.Since, c.startedAt())) > 5*c.policy.CreateWait+c.policy.DrainDelay
}

// freesAddress reports whether a new machine could now get a departing one's address.
//
// One that was ordered earlier may still get it, and then loses the route seconds
// later. Without Kubernetes nothing could prove that route stale, so there the
// address counts as free as soon as the deletion is known.
func (c *Cleaner) freesAddress(e *entry) bool {
	return e.Stage != Leaving || c.cluster == nil || !c.lastTracked(e.Machine.ID).unsent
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

// Departing reports whether a machine is being drained or deleted, or was just cleaned up after.
func (c *Cleaner) Departing(machineID string) bool {
	_, index := c.read()
	e := index[machineID]
	if e == nil {
		return false
	}
	return e.Stage == Leaving || e.Stage == Gone
}

// JournalOpen reports whether [Cleaner.Departing] can be believed.
func (c *Cleaner) JournalOpen() bool {
	_, index := c.read()
	return index != nil
}
