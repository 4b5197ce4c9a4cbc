package nodegroups

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/retry"
)

// gate is cleanup's say in when a change may be sent. Both waits are bounded.
type gate interface {
	// Holds is true until a machine has left its load balancers.
	Holds(machineID string, since time.Time) bool
	// Crowded is true while a new machine could inherit a stale route.
	Crowded(since time.Time) bool
}

// namesPerChange keeps a large scale-up from holding up a deletion for long.
const namesPerChange = 100

// submission is a change and what the record must know to judge its result.
type submission struct {
	Change
	// first holds the keys for which no earlier request is in doubt.
	first map[string]bool
}

// plan chooses the next change from a fresh sighting, and marks it as sent.
// It returns nil if there is nothing to send yet.
func (t *turn) plan(cleanup gate) *submission {
	if t.Frozen != "" || t.seen.Busy {
		return nil
	}
	s := &submission{first: map[string]bool{}}
	live := t.seen.liveKeys()
	send := func(key string, d *delivery) {
		if s.first[key] = !d.sent(); s.first[key] {
			d.Sent = t.now
		}
		// If tidyscale dies now, its successor lets the request show first.
		d.Retry.NextTry = t.now.Add(2 * t.spec.Pace.Active)
	}
	// Deletions go first: they free quota, and their nodes are already drained.
	for _, d := range t.dueDeletions(cleanup) {
		position, _ := t.seen.find(d.Member)
		s.Delete = append(s.Delete, t.seen.Members[position])
		send(d.Member.Key, &d.delivery)
	}
	if len(s.Delete) == 0 {
		for _, l := range t.dueLaunches(cleanup) {
			s.Create = append(s.Create, l.Key)
			send(l.Key, &l.delivery)
		}
	}
	if len(s.first) == 0 {
		return nil
	}
	s.From, s.Size = len(live), len(live)+len(s.Create)-len(s.Delete)
	if !t.named && t.Resize == nil {
		t.Resize = &resize{Before: live, Shrink: len(s.Delete) > 0}
	}
	return s
}

func (t *turn) dueDeletions(cleanup gate) []*deletion {
	if t.nodesErr != nil {
		return nil
	}
	var due []*deletion
	for d := range t.openDeletions {
		// Overlapping resizes delete the wrong member, so a new one waits its turn.
		if d.accepted() || !t.seen.stays(d.Member) || t.Resize != nil && !d.sent() {
			continue
		}
		switch ready := d.Retry.Due(t.now) && t.reprieve(d) == ""; {
		case t.Resize != nil && !ready:
			// A resize in doubt is repeated whole or not at all.
			return nil
		case t.Resize != nil, ready && !t.detaching(d, cleanup):
			due = append(due, d)
		}
	}
	return due
}

// detaching reports whether a machine is still leaving its load balancers. An
// outage must not use up the time for that, or the deletion would overtake it
// when the outage ends.
func (t *turn) detaching(d *deletion, cleanup gate) bool {
	since := retry.Latest(d.At, t.reachable)
	if d.Retry.Tries > 0 {
		since = retry.Latest(since, d.Retry.NextTry)
	}
	return d.Member.ID != "" && cleanup.Holds(d.Member.ID, since)
}

func (t *turn) dueLaunches(cleanup gate) []*launch {
	if t.Resize != nil {
		return t.dueAgain(cleanup)
	}
	var due []*launch
	crowded := map[time.Time]bool{}
	for l := range t.openLaunches {
		position, listed := t.seen.byKey[l.Key]
		if !l.Retry.Due(t.now) || listed && t.seen.Members[position].State != Stopped || !listed && l.accepted() {
			continue
		}
		if _, asked := crowded[l.At]; !asked {
			crowded[l.At] = cleanup.Crowded(retry.Latest(l.At, t.reachable, t.calm))
		}
		if !crowded[l.At] && (!t.named || len(due) < namesPerChange) {
			due = append(due, l)
		}
	}
	return due
}

// dueAgain repeats a resize as it was, cancelled parts and all: a smaller count
// that arrived second would remove whom the cloud likes.
func (t *turn) dueAgain(cleanup gate) []*launch {
	var due []*launch
	for i := range t.Launches {
		if l := &t.Launches[i]; l.inResize() {
			due = append(due, l)
		}
	}
	i := slices.IndexFunc(due, func(l *launch) bool { return l.open() && !l.accepted() && l.Retry.Due(t.now) })
	if i < 0 || cleanup.Crowded(retry.Latest(due[i].Retry.NextTry, t.reachable, t.calm)) {
		return nil
	}
	return due
}
