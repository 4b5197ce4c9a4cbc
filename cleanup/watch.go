package cleanup

import (
	"context"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/budget"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/retry"
)

const (
	watchEvery = 2 * time.Second
	// listEvery spaces the lists of machines while Nodes keep arriving.
	listEvery = 20 * time.Second
	// listsPerNode lists cover the minute by which one may be out of date. A
	// Node that is in none of them runs somewhere else.
	listsPerNode = 5
	// silentFor is how long a Node is NotReady before its machine is looked for.
	silentFor = 5 * time.Minute
)

// resident is the footprint of a live Node.
type resident struct {
	node *machine.Node
	// machine is what the cloud listed for the Node. Only a machine that was
	// seen to exist can later be seen to be gone.
	machine machine.Machine
	// lists is how many more lists to search for the Node's machine.
	lists int
	// silent is since when the Node has not been Ready.
	silent time.Time
}

// watch keeps the footprints of live Nodes, and journals a departure for each
// Node that goes, whoever removed it.
func (c *Cleaner) watch(ctx context.Context) {
	c.setResidents(nil)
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
		c.forgetDeparted()
		if nodes != last && c.follow(ctx, nodes) == nil {
			last, searching = nodes, true
		}
		if time.Since(asked) > silentFor {
			asked = time.Now()
			c.suspectSilent(ctx)
		}
		if !searching || !listing.Due(time.Now()) {
			continue
		}
		if searching = c.anyUnplaced(); !searching {
			continue
		}
		if err := c.place(ctx); err != nil && ctx.Err() == nil {
			listing = listing.After(err.Error(), time.Now(), firstRetry, slowestRetry)
			c.warn(event.CleanupFailed, "", "Can't list machines, so Nodes removed by others are left to the sweep: %v", err)
		} else {
			listing = retry.State{NextTry: time.Now().Add(listEvery)}
		}
	}
}

// follow moves on to a new snapshot, once its departures are journalled.
func (c *Cleaner) follow(ctx context.Context, nodes *machine.Nodes) error {
	old := c.currentResidents()
	next := make(map[string]resident, len(nodes.All()))
	housed := map[string]bool{}
	for _, n := range nodes.All() {
		r, known := old[n.UID]
		if !known || r.node.ProviderID != n.ProviderID || !slices.Equal(r.node.InternalIPs, n.InternalIPs) {
			r.lists = listsPerNode
		}
		if r.node = n; n.Ready {
			r.silent = time.Time{}
		} else if r.silent.IsZero() {
			r.silent = time.Now()
		}
		next[n.UID] = r
		housed[r.machine.ID] = true
	}
	var left []resident
	for uid, r := range old {
		if _, stays := next[uid]; !stays && r.machine.ID != "" && !housed[r.machine.ID] {
			left = append(left, r)
		}
	}
	if _, index := c.read(); slices.ContainsFunc(left, func(r resident) bool { return isNews(index[r.machine.ID]) }) {
		if err := c.update(ctx, func(r *record) { r.suspect(left, time.Now()) }); err != nil {
			return err
		}
	}
	c.setResidents(next)
	return nil
}

// suspectSilent journals a departure for each Node that is NotReady and whose
// machine is no longer listed. With no cloud controller manager at work, such
// a Node stays for ever. What fails here is repeated in a later round.
func (c *Cleaner) suspectSilent(ctx context.Context) {
	_, index := c.read()
	var silent []resident
	for _, r := range c.currentResidents() {
		if r.machine.ID != "" && !r.silent.IsZero() && time.Since(r.silent) > silentFor && index[r.machine.ID] == nil {
			silent = append(silent, r)
		}
	}
	if len(silent) == 0 {
		return
	}
	_, listed, err := c.list(ctx)
	if err != nil {
		return
	}
	silent = slices.DeleteFunc(silent, func(r resident) bool {
		_, exists := listed.Position(r.machine.ID)
		return exists
	})
	_ = c.update(ctx, func(r *record) { r.suspect(silent, time.Now()) })
}

// isNews reports whether the loss of a Node adds to what e, which may be nil, says.
func isNews(e *entry) bool { return e == nil || e.Stage == unconfirmed || e.Stage == Staying }

func (r *record) suspect(left []resident, now time.Time) {
	index := r.byMachine()
	var added []entry
	for _, gone := range left {
		fresh := entry{Departure: Departure{Machine: gone.machine, Node: gone.node, Began: now}, Stage: unconfirmed, Since: now, Described: true}
		switch e := index[gone.machine.ID]; {
		case e == nil:
			added = append(added, fresh)
			index[gone.machine.ID] = &entry{Stage: Gone} // Two Nodes can share a machine.
		case isNews(e):
			*e = fresh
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

// place looks for each Node's machine in the cloud's list.
func (c *Cleaner) place(ctx context.Context) error {
	machines, index, err := c.list(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for uid, r := range c.residents {
		r.lists = max(r.lists-1, 0)
		if match, err := index.Find(r.node); err == nil {
			r.machine, r.lists = machines[match.Position], 0
		}
		c.residents[uid] = r
	}
	return nil
}

// forgetDeparted keeps a Node that outlives its machine from departing twice.
func (c *Cleaner) forgetDeparted() {
	r, _ := c.read()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range r.Entries {
		if e.Stage != Gone || e.Node == nil {
			continue
		}
		if known, ok := c.residents[e.Node.UID]; ok {
			c.residents[e.Node.UID] = resident{node: known.node}
		}
	}
}

func (c *Cleaner) anyUnplaced() bool {
	for _, r := range c.currentResidents() {
		if r.lists > 0 {
			return true
		}
	}
	return false
}

// currentResidents is for the watch, which is the only writer of the map.
func (c *Cleaner) currentResidents() map[string]resident {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.residents
}

func (c *Cleaner) setResidents(residents map[string]resident) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.residents = residents
}

func (c *Cleaner) residentAddresses(d Departure) []machine.Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.Node == nil || c.residents[d.Node.UID].machine.ID != d.Machine.ID {
		return nil
	}
	return c.residents[d.Node.UID].machine.Addresses
}
