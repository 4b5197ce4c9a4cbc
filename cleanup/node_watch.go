package cleanup

import (
	"context"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	watchEvery = 2 * time.Second
	// listEvery spaces the lists of machines while Nodes keep arriving.
	listEvery = 20 * time.Second
	// The cloud's list can be a minute old, so a new Node's machine is sought in
	// listsPerNode lists. After that it counts as outside this account.
	listsPerNode = 5
	// notReadyFor is how long a Node is NotReady before its machine is looked for.
	notReadyFor = 5 * time.Minute
)

// watch remembers the machines of live Nodes, and journals a departure for each
// Node that goes, whoever removed it.
func (c *Cleaner) watch(ctx context.Context) {
	c.knownNodes.replace(nil)
	var (
		last      *machine.Nodes
		searching bool
		listing   retry.State
		asked     time.Time
	)
	for ok := true; ok; ok = retry.Wait(ctx, watchEvery, nil) {
		nodes, err := c.cluster.Nodes()
		if err != nil {
			continue
		}
		r, _ := c.read()
		c.knownNodes.forgetDeparted(r)
		if nodes != last && c.follow(ctx, nodes) == nil {
			last, searching = nodes, true
		}
		if time.Since(asked) > notReadyFor {
			asked = time.Now()
			c.checkNotReady(ctx)
		}
		if !searching || !listing.Due(time.Now()) {
			continue
		}
		searching = c.knownNodes.anyUnmatched()
		if !searching {
			continue
		}
		switch machines, index, err := c.list(ctx); {
		case err == nil:
			c.knownNodes.match(machines, index)
			listing = retry.State{NextTry: time.Now().Add(listEvery)}
		case ctx.Err() == nil:
			listing = listing.After(err.Error(), time.Now(), firstRetry, slowestRetry)
			c.warn(event.CleanupFailed, "", "Can't list machines, so Nodes removed by others are left to the sweep: %v", err)
		}
	}
}

// follow moves on to a new snapshot, once its departures are journalled.
func (c *Cleaner) follow(ctx context.Context, nodes *machine.Nodes) error {
	next, left := c.knownNodes.after(nodes)
	_, index := c.read()
	tellsMore := func(r knownNode) bool { return isNews(index[r.machine.ID]) || index[r.machine.ID].Node == nil }
	if slices.ContainsFunc(left, tellsMore) {
		if err := c.update(ctx, func(r *record) { r.addUnconfirmed(left, time.Now()) }); err != nil {
			return err
		}
	}
	c.knownNodes.replace(next)
	return nil
}

// checkNotReady journals a departure for each Node that is NotReady and whose
// machine is no longer listed. With no cloud controller manager at work, such
// a Node stays for ever. What fails here is repeated in a later round.
func (c *Cleaner) checkNotReady(ctx context.Context) {
	_, index := c.read()
	var notReady []knownNode
	for _, r := range c.knownNodes.byUID {
		longNotReady := !r.notReadySince.IsZero() && time.Since(r.notReadySince) > notReadyFor
		e := index[r.machine.ID]
		unwatched := e == nil || e.phase() == draining
		if longNotReady && r.machine.ID != "" && unwatched {
			notReady = append(notReady, r)
		}
	}
	if len(notReady) == 0 {
		return
	}
	_, listed, err := c.list(ctx)
	if err != nil {
		return
	}
	notReady = slices.DeleteFunc(notReady, func(r knownNode) bool {
		_, exists := listed.Position(r.machine.ID)
		return exists
	})
	_ = c.update(ctx, func(r *record) { r.addUnconfirmed(notReady, time.Now()) })
}

// isNews reports whether the loss of a Node adds to what e, which may be nil, says.
func isNews(e *entry) bool {
	return e == nil || e.phase() == confirming || e.phase() == restoring || e.phase() == draining
}

func (r *record) addUnconfirmed(left []knownNode, now time.Time) {
	index := r.byMachine()
	var added []entry
	for _, gone := range left {
		fresh := entry{Departure: Departure{Machine: gone.machine, Node: gone.node, Began: now}, Stage: unconfirmed, Since: now, Described: true}
		switch e := index[gone.machine.ID]; {
		case e == nil:
			added = append(added, fresh)
			index[gone.machine.ID] = &entry{Departure: fresh.Departure, Stage: Gone} // Never journalled. A second Node of this machine then adds no departure.
		case e.phase() == draining:
			e.enter(unconfirmed, now)
		case isNews(e):
			*e = fresh
		case e.Node == nil:
			// Its deletion was asked for just after the machine and its Node had gone.
			e.Node = gone.node
			e.addAddresses(gone.machine.Addresses)
		}
	}
	r.Entries = append(r.Entries, added...)
}

func (c *Cleaner) list(ctx context.Context) ([]machine.Machine, *machine.Index, error) {
	ctx, cancel := context.WithTimeout(budget.With(ctx, budget.Background), callTimeout)
	defer cancel()
	machines, err := c.cloud.Machines.List(ctx)
	index := machine.NewIndex(c.cloud.Naming)
	for _, m := range machines {
		index.Add(m)
	}
	return machines, index, err
}
