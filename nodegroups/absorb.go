package nodegroups

import (
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/internal/event"
)

// absorb brings the record up to date with the sighting. Doing it twice
// changes nothing, so it starts every turn.
func (t *turn) absorb() {
	for d := range t.openDeletions {
		// The member may have been given a machine, or a new name.
		if i, ok := t.seen.find(d.Member); ok && t.seen.Members[i].ID != "" {
			m := t.seen.Members[i]
			d.Member.Key, d.Member.ID, d.Member.Name = m.Key, m.ID, m.Name
		}
	}
	if t.named {
		t.followNames()
	} else if t.Resize != nil {
		t.followResize()
	}
}

// followNames ends each launch whose machine runs, or never will.
func (t *turn) followNames() {
	if len(t.Launches) == 0 {
		return
	}
	v := t.view()
	finished := map[string]bool{}
	for i := range t.Launches {
		l := &t.Launches[i]
		position, listed := t.seen.byKey[l.Key]
		if !listed {
			continue
		}
		m := t.seen.Members[position]
		switch {
		case v.leaving(position) && l.open():
			t.failLaunch(l, newFailure("Deleted", "the machine was deleted while it was being created", false))
		case v.leaving(position):
			finished[l.Key] = l.Cancelled
		case t.tenants().ready(position) != nil, l.open() && m.State == Running:
			finished[l.Key] = true
		case l.open() && m.State == Failed:
			t.failLaunch(l, failureOf(m))
			t.scrap(m)
		case !l.open():
			t.scrap(m)
			finished[l.Key] = l.Cancelled
		}
	}
	t.Launches = slices.DeleteFunc(t.Launches, func(l launch) bool { return finished[l.Key] })
}

// scrap deletes the machine of a failed or cancelled launch, which would
// otherwise run up a bill.
func (t *turn) scrap(m Member) {
	if slices.ContainsFunc(t.Deletions, func(d deletion) bool { return d.Member.Key == m.Key && d.Member.ID == m.ID }) {
		return
	}
	t.condemn(m, nil)
	t.tell(event.DeletionAccepted, nil, "%s will be deleted, because its creation failed or was cancelled", m.label())
}

// followResize pairs new members with launches, checks that no bystander went,
// and ends the resize once the cloud shows all of it.
func (t *turn) followResize() {
	before := map[string]bool{}
	for _, key := range t.Resize.Before {
		before[key] = true
	}
	if t.Resize.Shrink {
		t.checkBystanders(before)
	} else {
		t.pairNewMembers(before)
	}
	if !t.seen.Busy && !t.inFlight() {
		t.Resize = nil
	}
}

// inFlight reports whether a resize has parts that the cloud doesn't show yet.
func (t *turn) inFlight() bool {
	return slices.ContainsFunc(t.Launches, launch.inResize) ||
		slices.ContainsFunc(t.Deletions, func(d deletion) bool { return d.open() && d.sent() && t.seen.stays(d.Member) })
}

// inResize reports whether the resize in flight is to make a member for l.
func (l launch) inResize() bool { return l.sent() && l.Became == "" && l.Failure == nil }

func (t *turn) pairNewMembers(taken map[string]bool) {
	for _, l := range t.Launches {
		taken[l.Became] = true
	}
	var fresh []int
	for i, m := range t.seen.Members {
		if !taken[m.Key] && m.State != Deleting {
			fresh = append(fresh, i)
		}
	}
	// The launches that are still wanted get the first members.
	for _, cancelled := range []bool{false, true} {
		for i := range t.Launches {
			l := &t.Launches[i]
			if len(fresh) == 0 || !l.inResize() || l.Cancelled != cancelled {
				continue
			}
			m := t.seen.Members[fresh[0]]
			if cancelled && t.tenants().ready(fresh[0]) == nil {
				t.scrap(m)
			}
			l.Became, l.Ended, l.Cancelled, fresh = m.Key, t.now, false, fresh[1:]
		}
	}
}

// checkBystanders freezes the group if a member that nobody named has gone
// during a shrink. The cloud reports success for that, and would do it again.
func (t *turn) checkBystanders(missing map[string]bool) {
	for _, key := range t.seen.liveKeys() {
		delete(missing, key)
	}
	for _, d := range t.Deletions {
		if d.open() || d.End == gone {
			delete(missing, d.Member.Key)
		}
	}
	if len(missing) == 0 {
		return
	}
	keys := slices.DeleteFunc(slices.Clone(t.Resize.Before), func(key string) bool { return !missing[key] })
	// Or a release would be undone at once.
	t.Resize = t.Resize.excusing(keys...)
	t.Frozen = fmt.Sprintf("members %v went during a resize that did not name them; find out why, then release the group", keys[:min(len(keys), 20)])
	t.warn(event.GroupFrozen, nil, "The group is frozen: %s", t.Frozen)
}
