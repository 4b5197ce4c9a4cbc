package nodegroups

import (
	"slices"

	"github.com/tidyscale/tidyscale/internal/event"
)

// observeNamedLaunches ends each of a Namer's launches whose machine runs, or
// never will. For any other driver, resize.go pairs launches with members.
func (t *txn) observeNamedLaunches() {
	if len(t.Launches) == 0 {
		return
	}
	v := t.view()
	finished := map[string]bool{}
	for i := range t.Launches {
		l := &t.Launches[i]
		if position, listed := t.snapshot.byKey[l.Key]; listed {
			finished[l.Key] = t.observeLaunch(l, position, v.leaving(position))
		}
	}
	t.Launches = slices.DeleteFunc(t.Launches, func(l launch) bool { return finished[l.Key] })
}

// observeLaunch reports whether a launch whose member is listed can leave the record.
func (t *txn) observeLaunch(l *launch, position int, leaving bool) (finished bool) {
	m := t.snapshot.Members[position]
	// A failed launch stays, so that the autoscaler sees the failure.
	cancelled := l.phase() == launchCancelled
	switch {
	case leaving && l.open():
		t.failLaunch(l, newFailure("Deleted", "the machine was deleted while it was being created", false))
	case leaving:
		return cancelled
	case t.memberNodes().joined(position) != nil:
		// Pods may be running on it, wanted or not.
		return true
	case !l.open():
		t.deleteUnwanted(m)
		return cancelled
	case m.State == Running:
		return true
	case m.State == Failed:
		t.failLaunch(l, failureOf(m))
		t.deleteUnwanted(m)
	}
	return false
}

// deleteUnwanted deletes the machine of a failed or cancelled launch, which would
// otherwise run up a bill.
func (t *txn) deleteUnwanted(m Member) {
	if slices.ContainsFunc(t.Deletions, func(d deletion) bool { return d.is(m) }) {
		return
	}
	t.markForDeletion(m, nil)
	t.emit(event.DeletionAccepted, nil, "%s will be deleted, because its creation failed or was cancelled", m.label())
}
