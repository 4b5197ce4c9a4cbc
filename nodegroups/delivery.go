package nodegroups

import (
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

const slowestRetry = time.Minute

// delivery is how far a launch or a deletion has come on its way to the cloud.
type delivery struct {
	// Sent is journalled before the first request. While it is set the cloud
	// may have acted, whatever it replied.
	Sent time.Time `json:"sent,omitzero"`
	// Accepted is when the cloud last agreed.
	Accepted time.Time `json:"accepted,omitzero"`
	// Repeated is set once the one repeat of a request with no effect is used up.
	Repeated bool        `json:"repeated,omitempty"`
	Retry    retry.State `json:"retry,omitzero"`
}

func (d delivery) sent() bool     { return !d.Sent.IsZero() }
func (d delivery) accepted() bool { return !d.Accepted.IsZero() }

// markSent notes that a request is about to leave, and reports whether it is
// the first.
func (t *txn) markSent(d *delivery) (first bool) {
	first = !d.sent()
	if first {
		d.Sent = t.now
	}
	// If tidyscale dies now, the next process gives the request time to show.
	d.Retry.NextTry = t.now.Add(2 * t.spec.Pace.Active)
	return first
}

// repeat makes an accepted request due again.
func (d *delivery) repeat(now time.Time) {
	*d = delivery{Sent: d.Sent, Repeated: true, Retry: retry.State{NextTry: now}}
}

// awaitEarlierRequest follows the refusal of a repeated request. The cloud may
// still act on the first, whose reply was lost, so that counts as accepted until
// time shows that it did nothing.
func (d *delivery) awaitEarlierRequest(now time.Time, refusal error) {
	d.Accepted, d.Repeated = now, true
	d.Retry = retry.State{LastError: retry.Brief(refusal.Error())}
}

// refused reports whether the cloud did nothing, and would answer the same again.
func refused(err error) bool {
	return fault.Is(err, fault.Permanent) || fault.Is(err, fault.OutOfResources)
}

// tryAgain schedules another request. The group is always read again first.
func (t *txn) tryAgain(d *delivery, first bool, err error) {
	if first && fault.Is(err, fault.TryLater) {
		// The cloud has done nothing, so no request is in doubt.
		d.Sent = time.Time{}
	}
	d.Retry = d.Retry.After(err.Error(), t.now, 2*t.spec.Pace.Active, slowestRetry)
	if d.Retry.Lasting() {
		t.warn(event.GroupTrouble, nil, "A change keeps failing and will be tried again: %s", d.Retry.LastError)
	}
}

// overdue reports whether the cloud has had all its time to show the effect of a
// request made at since. Time in which it was resizing, or out of reach, doesn't count.
func (t *txn) overdue(since time.Time) bool {
	waited := t.now.Sub(t.postponed(retry.Latest(since, t.idleSince)))
	return !t.snapshot.Busy && waited > t.spec.Pace.Apply
}

// whyNeverApplied explains an overdue request to an operator.
func (t *txn) whyNeverApplied(d delivery) string {
	switch {
	case d.Retry.LastError != "":
		return d.Retry.LastError
	case t.snapshot.Trouble != "":
		return "the cloud accepted the change and never applied it: " + t.snapshot.Trouble
	}
	return "the cloud accepted the change and never applied it"
}
