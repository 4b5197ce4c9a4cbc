package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// detacher starts the departures of Nodes that are being drained.
type detacher struct {
	*Cleaner
	cluster drainCluster

	// waiting has the reason why each such Node is still in, by UID.
	waiting map[string]string
	// readyNodes is how many Nodes were Ready at the last pass.
	readyNodes int
	// news is when either of those last changed. The checks thin out from then.
	news, nextCheck time.Time
}

// takeOut is one pass, and returns the time until the next.
func (d *detacher) takeOut(ctx context.Context, nodes *machine.Nodes) time.Duration {
	_, index := d.read()
	if d.policy.EarlyDetachMode() == Off || index == nil {
		return idlePass
	}
	d.forgetReturned(nodes)
	wait := idlePass
	var (
		due []Host
		out []*entry
	)
	for _, n := range nodes.All() {
		m := d.knownNodes.machineOf(n)
		switch e := index[m.ID]; {
		case d.isNeeded(n):
		case e != nil && e.Stage == Leaving:
			wait = min(wait, d.keepOut(ctx, nodes, n, e))
			if mayBeNeeded(n, e) && d.policy.detachesEarly(n) {
				out = append(out, e)
			}
		case d.policy.signOfDrain(n) == "":
			d.endPostponement(ctx, n)
		case m.ID == "" && d.knownNodes.stillSought(n):
			wait = min(wait, nodeBatch)
		case m.ID != "" && mayStartDraining(e, n):
			due = append(due, Host{Node: n, Machine: m})
		}
	}
	return min(wait, d.checkTraffic(ctx, nodes, due, out))
}

// endPostponement sends a Node that was left in on the way back all the same, since
// any sync of the CCM may have taken it out while it had the taint.
func (d *detacher) endPostponement(ctx context.Context, n *machine.Node) {
	if d.waiting[n.UID] == "" || d.policy.EarlyDetachMode() != Enforce {
		return
	}
	delete(d.waiting, n.UID)
	err := d.cluster.SetDetachment(ctx, n, machine.Detachment{Cloud: d.cloud.Name})
	if !d.noteForbidden(EarlyDetach, err) && err != nil && ctx.Err() == nil {
		d.warn(event.CleanupFailed, EarlyDetach, "Node %s stays, and may be missing from its load balancers: %v", n.Name, err)
	}
}

// mayStartDraining is false for the Node of a machine that is gone, or may be. e may be nil.
func mayStartDraining(e *entry, n *machine.Node) bool {
	if e == nil || e.phase() == restoring {
		return true
	}
	return e.phase() == confirming && (e.Node == nil || e.Node.UID != n.UID)
}

// checkTraffic starts the departures that are due and cause no outage, and recalls the
// Nodes that are out and needed. It returns the time until the next check.
func (d *detacher) checkTraffic(ctx context.Context, nodes *machine.Nodes, due []Host, out []*entry) time.Duration {
	shortest := time.Second
	if len(due) == 0 {
		d.waiting, shortest = nil, slowestUrgentRetry
	}
	if len(due)+len(out) == 0 {
		return idlePass
	}
	d.noteNews(nodes, due)
	if wait := time.Until(d.nextCheck); wait > 0 {
		return wait
	}
	reasons, err := d.start(ctx, nodes, due, out)
	if !d.noteForbidden(EarlyDetach, err) && err != nil && ctx.Err() == nil {
		d.warn(event.CleanupFailed, EarlyDetach, "Nodes that are being drained stay in or out of their load balancers as they are: %v", err)
	}
	earlier := d.waiting
	d.waiting = map[string]string{}
	for _, h := range due {
		reason := reasons[h.Node.UID]
		d.waiting[h.Node.UID] = reason
		if reason != "" && reason != earlier[h.Node.UID] {
			d.emitOnNode(h.Node, event.Event{Reason: event.DetachPostponed, Hook: EarlyDetach, Message: fmt.Sprintf(
				"Node %s %s, and stays in its load balancers for now: %s", h.Node.Name, d.policy.signOfDrain(h.Node), reason)})
		}
	}
	// A Node can stay cordoned for weeks, and each check is a request to the cloud.
	wait := min(max(time.Since(d.news)/8, shortest), slowestRetry)
	d.nextCheck = time.Now().Add(wait)
	return wait
}

// noteNews brings the next check forward if a Node has been tainted, or more or fewer are Ready.
func (d *detacher) noteNews(nodes *machine.Nodes, due []Host) {
	ready := 0
	for _, n := range nodes.All() {
		if n.Ready {
			ready++
		}
	}
	unchecked := slices.ContainsFunc(due, func(h Host) bool {
		_, checked := d.waiting[h.Node.UID]
		return !checked
	})
	if unchecked || ready != d.readyNodes {
		d.news, d.nextCheck = time.Now(), time.Time{}
	}
	d.readyNodes = ready
}

// start returns why each Node that it leaves in has to stay, by UID.
func (d *detacher) start(ctx context.Context, nodes *machine.Nodes, due []Host, out []*entry) (map[string]string, error) {
	reasons := map[string]string{}
	if d.policy.EarlyDetachMode() == Report {
		for _, h := range due {
			reasons[h.Node.UID] = "the mode is report"
		}
		return reasons, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	traffic, err := d.readTraffic(ctx, nodes)
	if err != nil {
		return nil, err
	}
	d.recallNeeded(traffic, out)
	var errs []error
	for _, h := range due {
		reasons[h.Node.UID] = traffic.reasonToStay(h.Node)
		if reasons[h.Node.UID] == "" {
			traffic.remove(h.Node)
			errs = append(errs, d.startDraining(ctx, h))
		}
	}
	return reasons, errors.Join(errs...)
}

// startDraining labels the Node first, so that no crash leaves it out with nothing to show for it.
func (d *detacher) startDraining(ctx context.Context, h Host) error {
	// The reads have taken time, and the drain may have been called off.
	nodes, err := d.cluster.Nodes()
	n := nodes.Named(h.Node.Name)
	if err != nil || n == nil || n.UID != h.Node.UID || !d.policy.detachesEarly(n) {
		return err
	}
	if err := d.cluster.SetDetachment(ctx, n, d.detachment(nodes, n)); err != nil {
		return err
	}
	started := false
	err = d.update(ctx, func(r *record) { started = r.startDraining(Host{Node: n, Machine: h.Machine}, time.Now()) })
	if err == nil && started {
		d.emitOnNode(n, event.Event{Reason: event.NodeDetached, Hook: EarlyDetach, Message: fmt.Sprintf(
			"Node %s %s, so it leaves its load balancers before its pods go", n.Name, d.policy.signOfDrain(n))})
	}
	return err
}

// startDraining does nothing if a node group has got there first.
func (r *record) startDraining(h Host, now time.Time) (started bool) {
	e := r.byMachine()[h.Machine.ID]
	if !mayStartDraining(e, h.Node) {
		return false
	}
	if e == nil {
		r.Entries = append(r.Entries, entry{})
		e = &r.Entries[len(r.Entries)-1]
	}
	e.Departure, e.Described = Departure{Machine: h.Machine, Node: h.Node, Began: now}, true
	e.dropRestored()
	e.enter(Leaving, now)
	e.setTask(task{Hook: EarlyDetach})
	return true
}

// detachment is the labels for a Node that is out. A CCM leaves out a Node with the
// autoscaler's taint by itself. Any other it would put back at its next sync.
func (c *Cleaner) detachment(nodes *machine.Nodes, n *machine.Node) machine.Detachment {
	hazard, ok := c.cloud.Balancers.(exclusionHazard)
	labelIsSafe := !ok || !hazard.ExclusionMayWipeRules()
	wantedByCCM := !n.Condemned && (n.Deleting || c.policy.signOfDrain(n) != "")
	// The label starts a sync, which would take out a tainted Node that has to stay.
	addLabel := wantedByCCM && !slices.ContainsFunc(nodes.All(), c.StillServing)
	return machine.Detachment{Cloud: c.cloud.Name, Exclude: labelIsSafe && (addLabel || n.ExcludedByUs())}
}

// keepOut follows a Node whose departure has begun, and returns when to look again.
func (d *detacher) keepOut(ctx context.Context, nodes *machine.Nodes, n *machine.Node, e *entry) time.Duration {
	calledOff := e.phase() == draining && !d.policy.detachesEarly(n)
	if d.policy.EarlyDetachMode() != Enforce || calledOff {
		return idlePass
	}
	if wanted := d.detachment(nodes, n); len(wanted.Edits(n.Labels)) > 0 && !d.lacksRight(EarlyDetach) {
		if err := d.cluster.SetDetachment(ctx, n, wanted); err != nil && !d.noteForbidden(EarlyDetach, err) {
			return firstRetry
		}
	}
	t := e.task(BackendsHook)
	ccmMayPutItBack := !n.Leaving() && !n.Excluded()
	if e.phase() != draining || t.Done == "" || !ccmMayPutItBack {
		return idlePass
	}
	pause := min(max(t.DoneAt.Sub(e.Since)/4, 5*time.Second), slowestRetry)
	if wait := time.Until(t.DoneAt.Add(pause)); wait > 0 {
		return wait
	}
	// If this write fails, the next pass repeats it.
	_ = d.update(ctx, func(r *record) {
		if now := r.byMachine()[e.Machine.ID]; now != nil && now.phase() == draining {
			now.setTask(task{Hook: BackendsHook, Seen: now.task(BackendsHook).Seen})
		}
	})
	return pause
}
