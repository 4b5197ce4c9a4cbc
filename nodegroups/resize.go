package nodegroups

import (
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/internal/event"
)

// resize is the request in flight to a cloud that takes only a count. Its parts
// are the launches or the deletions that are in flight. There is one at a time,
// because Heat deletes the wrong member when two overlap.
type resize struct {
	// Before holds the keys of the members at the time.
	Before []string `json:"before,omitempty"`
	Shrink bool     `json:"shrink,omitempty"`
}

// resizePhase is what the group's resize is doing.
type resizePhase string

const (
	noResize  resizePhase = ""
	growing   resizePhase = "growing"
	shrinking resizePhase = "shrinking"
)

// phase may be called on nil.
func (r *resize) phase() resizePhase {
	switch {
	case r == nil:
		return noResize
	case r.Shrink:
		return shrinking
	}
	return growing
}

// without returns the resize with some members no longer expected to stay.
func (r resize) without(keys ...string) *resize {
	r.Before = slices.DeleteFunc(slices.Clone(r.Before), func(key string) bool { return slices.Contains(keys, key) })
	return &r
}

// advanceResize takes the resize's next step, and ends it once the cloud shows
// all of it.
func (t *txn) advanceResize() {
	switch t.Resize.phase() {
	case noResize:
		return
	case growing:
		t.pairNewMembers()
	case shrinking:
		t.checkBystanders()
	}
	awaited := slices.ContainsFunc(t.Launches, launch.inFlight) || slices.ContainsFunc(t.Deletions, t.awaitsRemoval)
	if !awaited && !t.snapshot.Busy {
		t.Resize = nil
	}
}

func (t *txn) awaitsRemoval(d deletion) bool { return d.inFlight() && t.snapshot.stays(d.Member) }

// pairNewMembers gives each member that the resize has made to one of its launches.
func (t *txn) pairNewMembers() {
	taken := map[string]bool{}
	for _, key := range t.Resize.Before {
		taken[key] = true
	}
	for _, l := range t.Launches {
		taken[l.Became] = true
	}
	// The launches that are still wanted get the first members.
	var wanted, cancelled []*launch
	for i := range t.Launches {
		switch l := &t.Launches[i]; {
		case !l.inFlight():
		case l.phase() == launchCancelled:
			cancelled = append(cancelled, l)
		default:
			wanted = append(wanted, l)
		}
	}
	waiting := slices.Concat(wanted, cancelled)
	for position, m := range t.snapshot.Members {
		if len(waiting) == 0 || taken[m.Key] || m.State == Deleting {
			continue
		}
		l := waiting[0]
		waiting = waiting[1:]
		if l.phase() == launchCancelled && t.memberNodes().ready(position) == nil {
			t.deleteUnwanted(m)
		}
		l.Became, l.Ended, l.Cancelled = m.Key, t.now, false
	}
}

// checkBystanders freezes the group if a member that nobody named has gone
// during a shrink. The cloud reports success for that, and would do it again.
func (t *txn) checkBystanders() {
	accountedFor := map[string]bool{}
	for _, key := range t.snapshot.liveKeys() {
		accountedFor[key] = true
	}
	for _, d := range t.Deletions {
		if !d.calledOff() {
			accountedFor[d.Member.Key] = true
		}
	}
	lost := slices.DeleteFunc(slices.Clone(t.Resize.Before), func(key string) bool { return accountedFor[key] })
	if len(lost) == 0 {
		return
	}
	// Otherwise the same members would freeze the group again after its release.
	t.Resize = t.Resize.without(lost...)
	t.Frozen = fmt.Sprintf("members %v went during a resize that did not name them; find out why, then release the group", lost[:min(len(lost), 20)])
	t.warn(event.GroupFrozen, nil, "The group is frozen: %s", t.Frozen)
}

// bootingToStay returns the booting members that a resize must not disturb, which
// are those that are not to be deleted.
func (s *snapshot) bootingToStay(r *record) []string {
	if len(s.Booting) == 0 {
		return nil
	}
	keys := slices.Clone(s.Booting)
	for d := range r.openDeletions {
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == d.Member.Key })
	}
	return keys
}

// minimumRestsOnLaunches reports whether the deletions, if they went first, would
// take a count below the minimum. Magnum refuses that, and LKE the last node.
func (t *txn) minimumRestsOnLaunches() bool {
	unsent := func(l launch) bool { return l.phase() == launchPending }
	return !t.takesNames && slices.ContainsFunc(t.Launches, unsent) && t.view().staying() < t.spec.Min
}

// settling reports whether the cloud is still at work on an earlier resize.
func (s *snapshot) settling() bool { return s.Finishing || len(s.Booting) > 0 }

// shrinkMustWait reports whether a deletion in the resize can't be sent again
// yet. A resize that had no clear reply is repeated whole or not at all.
func (t *txn) shrinkMustWait() bool {
	for d := range t.openDeletions {
		inDoubt := d.phase() == deletionSent && t.snapshot.stays(d.Member)
		if inDoubt && t.nextDeletionStep(d) != send {
			return true
		}
	}
	return false
}

// launchesToRepeat returns the resize's launches if it is to be sent again. That
// includes the cancelled ones: a smaller count that arrived second would make
// the cloud remove a member of its own choice.
func (t *txn) launchesToRepeat() []*launch {
	var parts []*launch
	for i := range t.Launches {
		if l := &t.Launches[i]; l.inFlight() {
			parts = append(parts, l)
		}
	}
	i := slices.IndexFunc(parts, func(l *launch) bool { return l.phase() == launchSent && l.Retry.Due(t.now) })
	if i < 0 || t.mayInheritRoute(parts[i].Retry.NextTry) {
		return nil
	}
	return parts
}
