package nodegroups

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// outagesKept bounds the list. No time limit is long enough to span more.
const outagesKept = 200

// uptime lets a time limit stand still while the cloud, Kubernetes or the journal
// doesn't answer. A limit that started again after each error might never run out.
type uptime struct {
	// began is when this replica started to watch the group.
	began   time.Time
	outages []outage
	// downSince is when the current outage began, or zero.
	downSince time.Time
	// idleSince is since when the group has been seen with no resize under way.
	idleSince time.Time
}

type outage struct{ from, to time.Time }

func newUptime(now time.Time) uptime { return uptime{began: now, idleSince: now} }

// noteFailure takes the time at which the round that failed began.
func (u *uptime) noteFailure(began time.Time) {
	if u.downSince.IsZero() {
		u.downSince = began
	}
}

// noteSuccess ends an outage. One that is no longer than blip is a single failed
// request, and doesn't count.
func (u *uptime) noteSuccess(now time.Time, blip time.Duration) {
	if !u.downSince.IsZero() && now.Sub(u.downSince) > blip {
		recent := u.outages[max(0, len(u.outages)-outagesKept):]
		u.outages = append(slices.Clip(recent), outage{u.downSince, now})
	}
	u.downSince = time.Time{}
}

// postponed moves the start of a time limit on by the length of each outage since.
func (t *txn) postponed(start time.Time) time.Time {
	start = retry.Latest(start, t.began)
	var lost time.Duration
	for _, o := range t.outages {
		lost += max(0, o.to.Sub(retry.Latest(o.from, start)))
	}
	if !t.downSince.IsZero() {
		lost += max(0, t.now.Sub(retry.Latest(t.downSince, start)))
	}
	return start.Add(lost)
}
