package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// returner brings back a Node whose drain or deletion was called off:
//
//  1. The exclusion label goes, and the backends hook restores what it removed.
//  2. Config.Readmit adds what the CCM removed, or left out of a new load balancer.
//  3. The label [machine.DetachedLabel] goes. Until then, a crash repeats the rest.
//  4. Step 2 is repeated for a while, since a sync that began during the drain may end after it.
type returner struct {
	*Cleaner
	cluster drainCluster

	// The rest belongs to finishReturns. since has when each Node began its way back, by UID.
	since    map[string]time.Time
	failures retry.State
	// returned has when each Node lost its label, by UID, for as long as step 4 lasts.
	returned map[string]time.Time
	nextLook time.Time
}

// Step 4 looks this often, and for this long.
const lookAgainEvery, lookAgainFor = time.Minute, 2 * time.Minute

// beginReturns is step 1.
func (b *returner) beginReturns(ctx context.Context, nodes *machine.Nodes) time.Duration {
	var errs []error
	r, _ := b.read()
	if slices.ContainsFunc(r.Entries, func(e entry) bool { return b.drainIsOver(&e, nodes) }) {
		errs = append(errs, b.update(ctx, func(r *record) { b.endDrains(r, nodes) }))
	}
	for _, n := range b.returning(nodes) {
		if n.ExcludedByUs() {
			errs = append(errs, b.cluster.SetDetachment(ctx, n, machine.Detachment{Cloud: b.cloud.Name}))
		}
	}
	if err := errors.Join(errs...); err != nil {
		b.warnOfDelay(ctx, err)
		return firstRetry
	}
	return idlePass
}

func (b *returner) drainIsOver(e *entry, nodes *machine.Nodes) bool {
	if e.phase() != draining {
		return false
	}
	return !e.registered(nodes) || !b.staysOut(nodes.Named(e.Node.Name))
}

func (b *returner) staysOut(n *machine.Node) bool {
	return n.Terminating || (b.policy.detachesEarly(n) && !b.isNeeded(n))
}

func (b *returner) endDrains(r *record, nodes *machine.Nodes) {
	for i := range r.Entries {
		e := &r.Entries[i]
		if !b.drainIsOver(e, nodes) {
			continue
		}
		n := nodes.Named(e.Node.Name)
		// A kubelet registers again if only its Node was deleted.
		sameMachine := n != nil && (n.UID == e.Node.UID || b.knownNodes.machineOf(n).ID == e.Machine.ID)
		if !sameMachine {
			e.enter(unconfirmed, time.Now())
			continue
		}
		e.enter(Staying, time.Now())
	}
}

// returning returns the labelled Nodes that nothing keeps out any more.
func (b *returner) returning(nodes *machine.Nodes) (back []*machine.Node) {
	for _, n := range nodes.All() {
		if n.DetachedFrom() != b.cloud.Name || b.staysOut(n) || n.Deleting {
			continue
		}
		if e := b.entryOf(n); e == nil || e.phase() == restoring {
			back = append(back, n)
		}
	}
	return back
}

func (b *returner) entryOf(n *machine.Node) *entry {
	r, _ := b.read()
	i := slices.IndexFunc(r.Entries, func(e entry) bool { return e.Node != nil && e.Node.UID == n.UID })
	if i < 0 {
		return nil
	}
	return &r.Entries[i]
}

// finishReturns is steps 2 to 4.
func (b *returner) finishReturns(ctx context.Context, nodes *machine.Nodes) time.Duration {
	wait := b.lookAgain(ctx, nodes)
	due := b.restored(nodes)
	switch {
	case len(b.since) == 0:
		b.failures = retry.State{}
		return wait
	case len(due) == 0, !b.failures.Due(time.Now()):
		return time.Second
	}
	if err := b.finish(ctx, due); err != nil {
		b.failures = b.failures.After("", time.Now(), time.Second, slowestUrgentRetry)
		if b.failures.Lasting() {
			b.warnOfDelay(ctx, err)
		}
	}
	return time.Second
}

// restored returns the Nodes that are past step 1, and for which a healthy CCM has had its moment.
func (b *returner) restored(nodes *machine.Nodes) (due []*machine.Node) {
	earlier := b.since
	b.since = map[string]time.Time{}
	for _, n := range b.returning(nodes) {
		since, known := earlier[n.UID]
		if !known || n.ExcludedByUs() {
			since = time.Now()
		}
		b.since[n.UID] = since
		e := b.entryOf(n)
		hookIsBusy := e != nil && e.at(BackendsHook, restore)
		if !hookIsBusy && time.Since(since) >= readsCatchUp {
			due = append(due, n)
		}
	}
	return due
}

func (b *returner) finish(ctx context.Context, due []*machine.Node) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if b.readmit != nil {
		if err := b.readmit(ctx, due); err != nil && !b.noteForbidden(EarlyDetach, err) {
			return err
		}
	}
	for _, was := range due {
		nodes, err := b.cluster.Nodes()
		if err != nil {
			return err
		}
		// It may have been tainted again meanwhile.
		if !slices.ContainsFunc(b.returning(nodes), func(n *machine.Node) bool { return n.UID == was.UID }) {
			continue
		}
		if err := b.cluster.SetDetachment(ctx, was, machine.Detachment{}); err != nil {
			return err
		}
		delete(b.since, was.UID)
		b.returned[was.UID], b.nextLook = time.Now(), time.Now().Add(lookAgainEvery)
		b.emitOnNode(was, event.Event{Reason: event.NodeReattached, Hook: EarlyDetach, Message: fmt.Sprintf(
			"Node %s stays, and tidyscale no longer keeps it out of its load balancers", was.Name)})
	}
	return nil
}

// lookAgain is step 4, and returns the time until its next look.
func (b *returner) lookAgain(ctx context.Context, nodes *machine.Nodes) time.Duration {
	if len(b.returned) == 0 || b.readmit == nil {
		clear(b.returned)
		return idlePass
	}
	if wait := time.Until(b.nextLook); wait > 0 {
		return wait
	}
	var back []*machine.Node
	for _, n := range nodes.All() {
		if _, returned := b.returned[n.UID]; returned && !b.staysOut(n) {
			back = append(back, n)
		}
	}
	if len(back) > 0 {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		// What fails here is left to the next look, and then to the guard.
		_ = b.readmit(ctx, back)
	}
	maps.DeleteFunc(b.returned, func(_ string, at time.Time) bool { return time.Since(at) >= lookAgainFor })
	b.nextLook = time.Now().Add(lookAgainEvery)
	return lookAgainEvery
}

func (b *returner) warnOfDelay(ctx context.Context, err error) {
	if ctx.Err() == nil {
		b.warn(event.CleanupFailed, EarlyDetach, "A Node that stays is not yet back in its load balancers: %v", err)
	}
}
