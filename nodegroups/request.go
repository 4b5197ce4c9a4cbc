package nodegroups

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// maxLaunches keeps one group's record within what the journal can hold.
const maxLaunches = 5000

// increase records delta launches.
func (t *turn) increase(delta int, newKey func() string) error {
	if target := t.view().target; delta > t.spec.Max-target {
		return fmt.Errorf("%w: size %d plus %d is above the maximum of %d", ErrInvalid, target, delta, t.spec.Max)
	}
	if len(t.Launches)+delta > maxLaunches {
		return fmt.Errorf("%w: at most %d machines can be on their way at once", ErrRefused, maxLaunches)
	}
	if err := t.Brake.check(t.now); err != nil {
		return err
	}
	t.Brake.Struck = false
	for range delta {
		t.Launches = append(t.Launches, launch{Key: newKey(), At: t.now})
	}
	t.tell(event.ScaleUpAccepted, nil, "Adding %d to the group, for a size of %d", delta, t.view().target)
	return nil
}

// decrease cancels up to count units of the target that have no machine. The
// autoscaler asks for more than that, and an error would stop its every loop.
func (t *turn) decrease(count int) {
	v := t.view()
	var launches, members []int
	// Cheapest first: what the cloud has never heard of.
	for _, sent := range []bool{false, true} {
		for i, l := range slices.Backward(t.Launches) {
			if l.sent() == sent && v.awaited(l) && len(launches) < count {
				launches = append(launches, i)
			}
		}
	}
	for i, m := range slices.Backward(t.seen.Members) {
		if m.ID == "" && !v.leaving(i) && len(launches)+len(members) < count {
			members = append(members, i)
		}
	}
	var keys []string
	for _, i := range launches {
		keys = append(keys, t.Launches[i].Key)
	}
	for _, i := range members {
		keys = append(keys, t.seen.Members[i].Key)
		t.condemn(t.seen.Members[i], nil)
	}
	t.cancel(keys)
	if len(keys) > 0 {
		t.tell(event.ScaleUpCancelled, nil, "Cancelled %d unfinished members: %v", len(keys), keys[:min(len(keys), 20)])
	}
}

// remove records the deletion of nodes. One bad node refuses them all. So does
// closed, if it is set and a machine would go.
func (t *turn) remove(refs []NodeRef, others []*view, closed error) error {
	v := t.view()
	victims := map[int]NodeRef{}
	var cancelled []string
	for _, ref := range refs {
		at, err := t.identify(v, ref, others)
		switch {
		case err != nil:
			return fmt.Errorf("node %q (provider ID %q): %w", ref.Name, ref.ProviderID, err)
		case at.launch != nowhere:
			cancelled = append(cancelled, t.Launches[at.launch].Key)
		case at.member != nowhere:
			victims[at.member] = ref
		}
	}
	if len(victims) == 0 {
		t.cancel(cancelled)
		return nil
	}
	if closed != nil {
		return closed
	}
	if err := t.checkMinimum(v, victims); err != nil {
		return err
	}
	for _, i := range slices.Sorted(maps.Keys(victims)) {
		m, ref := t.seen.Members[i], victims[i]
		node := t.tenants().nodes[i]
		if named := t.nodes.Named(ref.Name); named != nil {
			node = named
		}
		d := t.condemn(m, node)
		d.Unjoined, d.Drained = ref.madeUp(), node != nil && node.Condemned
		cancelled = append(cancelled, m.Key)
		t.tell(event.DeletionAccepted, node, "%s will be deleted", m.label())
		if ref.Annotations[madeUpReason] == unregistered && m.ID != "" {
			t.strike()
		}
	}
	t.cancel(cancelled)
	return nil
}

// identify finds what deleting a node would remove: a member, a launch, or
// nothing because it is on its way out already.
func (t *turn) identify(v *view, ref NodeRef, others []*view) (spot, error) {
	nothing := spot{member: nowhere, launch: nowhere}
	if ref.isTemplate() {
		return nothing, fmt.Errorf("%w: it is a template and not a machine", ErrInvalid)
	}
	node := ref.evidence(t.nodes)
	at, err := v.locate(&node)
	switch {
	case errors.Is(err, machine.ErrNoMatch) && v.alreadyAsked(&node):
		return nothing, nil
	case errors.Is(err, machine.ErrNoMatch):
		return nothing, fmt.Errorf("%w: it is not a member of this group", ErrInvalid)
	case err != nil:
		return nothing, fmt.Errorf("%w: %w", ErrRefused, err)
	case at.launch != nowhere:
		return at, nil
	case v.leaving(at.member):
		return nothing, nil
	case t.nodesErr != nil:
		return nothing, fmt.Errorf("%w: its identity can't be checked: %w", ErrUnavailable, t.nodesErr)
	}
	if err := crossCheck(ref, t.nodes, v, others); err != nil {
		return nothing, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if ready := t.tenants().ready(at.member); ready != nil && ref.madeUp() {
		return nothing, fmt.Errorf("%w: Node %s is Ready on that machine and has not been drained; check the Node's spec.providerID", ErrRefused, ready.Name)
	}
	return at, t.refusal(t.seen.Members[at.member].Key, t.now)
}

// refusal is the answer to deleting a member whose deletion has just failed.
func (r *record) refusal(key string, now time.Time) error {
	for _, d := range r.Deletions {
		if d.End == failed && d.Member.Key == key && now.Sub(d.Ended) < refusalFor {
			return fmt.Errorf("%w: deleting it has just failed: %s", ErrRefused, d.Retry.LastError)
		}
	}
	return nil
}

// checkMinimum lets what has failed or doesn't exist go regardless. Nor does
// what has failed count toward the minimum, since it is about to go.
func (t *turn) checkMinimum(v *view, victims map[int]NodeRef) error {
	size, working := v.target, 0
	for _, l := range t.Launches {
		if l.Failure != nil && v.awaited(l) {
			size--
		}
	}
	for i, m := range t.seen.Members {
		switch _, victim := victims[i]; {
		case v.leaving(i):
		case m.State == Failed, victim && m.ID == "":
			size--
		case victim:
			working++
		}
	}
	if working > 0 && size-working < t.spec.Min {
		return fmt.Errorf("%w: size %d less %d is below the minimum of %d", ErrInvalid, size, working, t.spec.Min)
	}
	return nil
}

// condemn records a member's deletion, in place of one that was called off.
func (t *turn) condemn(m Member, node *machine.Node) *deletion {
	t.Deletions = slices.DeleteFunc(t.Deletions, func(d deletion) bool {
		return !d.open() && d.End != gone && d.Member.Key == m.Key && d.Member.ID == m.ID
	})
	t.Deletions = append(t.Deletions, deletion{Member: m, Node: node, At: t.now, Unjoined: true})
	return &t.Deletions[len(t.Deletions)-1]
}

// cancel withdraws the launches with these keys. One that the cloud may still
// act on is kept, so that its machine is deleted if it comes.
func (t *turn) cancel(keys []string) {
	for i := range t.Launches {
		if l := &t.Launches[i]; slices.Contains(keys, l.Key) {
			l.Cancelled, l.Failure, l.Ended = true, nil, t.now
		}
	}
	t.dropCancelled()
}

func (t *turn) dropCancelled() {
	t.Launches = slices.DeleteFunc(t.Launches, func(l launch) bool { return l.Cancelled && !l.sent() })
}
