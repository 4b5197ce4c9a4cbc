package nodegroups

import (
	"slices"
	"time"
)

// review ends the work that has become unsafe, overdue or old. It needs a
// fresh sighting.
func (t *turn) review() {
	overdue := func(since time.Time) bool {
		return !t.seen.Busy && t.now.Sub(since) > t.spec.Pace.Apply && t.now.Sub(t.calm) > t.spec.Pace.Apply
	}
	for d := range t.openDeletions {
		t.reviewDeletion(d, overdue)
	}
	for l := range t.openLaunches {
		t.reviewLaunch(l, overdue)
	}
	t.Launches = slices.DeleteFunc(t.Launches, func(l launch) bool {
		switch age := t.now.Sub(l.Ended); {
		case l.open():
			return false
		case l.Cancelled:
			return overdue(l.Ended)
		case l.Failure != nil:
			return age > failureFor
		default:
			return age > aliasFor && t.Resize == nil
		}
	})
	t.Deletions = slices.DeleteFunc(t.Deletions, func(d deletion) bool {
		age := t.now.Sub(d.Ended)
		return !d.open() && t.Resize == nil && (d.Settled && age > tombstoneFor || age > unsettledFor)
	})
	t.forgive()
	t.absorb()
}

func (t *turn) reviewDeletion(d *deletion, overdue func(time.Time) bool) {
	if !t.seen.stays(d.Member) {
		return
	}
	// A request that was sent may yet be carried out, until time shows otherwise.
	harmless := !d.sent() || overdue(d.Accepted) && overdue(d.Retry.NextTry)
	switch reprieve := t.reprieve(d); {
	case !harmless:
	case t.Frozen != "":
		t.callOff(d, failed, "the group is frozen")
	case reprieve != "":
		t.callOff(d, withdrawn, reprieve)
	case !d.accepted():
	case (t.named || t.seen.Interrupted) && !d.Repeated:
		d.repeat(t.now)
	default:
		t.callOff(d, failed, t.neverApplied(d.delivery))
	}
}

// reprieve says why deleting a listed member would now kill pods, or is empty.
func (t *turn) reprieve(d *deletion) string {
	if position, _ := t.seen.find(d.Member); d.Unjoined && t.tenants().ready(position) != nil {
		return "it has joined the cluster after all, and has not been drained"
	}
	if !d.Drained || t.nodesErr != nil {
		return ""
	}
	// The autoscaler lifts its taint when it restarts, and when our reply did
	// not reach it.
	if n := t.nodes.Named(d.Node.Name); n != nil && !n.Condemned {
		return "the autoscaler has made its Node schedulable again"
	}
	return ""
}

func (t *turn) reviewLaunch(l *launch, overdue func(time.Time) bool) {
	_, listed := t.seen.byKey[l.Key]
	switch lost := !listed && l.accepted() && overdue(l.Accepted); {
	case t.Frozen != "" && (!l.sent() || overdue(l.Retry.NextTry)):
		t.failLaunch(l, newFailure("GroupFrozen", t.Frozen, false))
	case lost && t.seen.Interrupted && !l.Repeated:
		l.repeat(t.now)
	case lost:
		t.failLaunch(l, newFailure("NeverApplied", t.neverApplied(l.delivery), false))
	case listed && t.now.Sub(l.Sent) > t.spec.Pace.Create:
		t.failLaunch(l, newFailure("CreateTimeout", "the machine was not running after "+t.spec.Pace.Create.String(), false))
	}
}

func (t *turn) neverApplied(d delivery) string {
	switch {
	case d.Retry.LastError != "":
		return d.Retry.LastError
	case t.seen.Trouble != "":
		return "the cloud accepted the change and never applied it: " + t.seen.Trouble
	}
	return "the cloud accepted the change and never applied it"
}
