package nodegroups

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// backoff stops the buying of machines that never join the cluster. The
// autoscaler alone would delete and replace them for ever. To an operator, a
// group in backoff is "braked".
type backoff struct {
	// Failures counts the scale-ups in a row whose machines did not join.
	Failures int       `json:"strikes,omitempty"`
	Last     time.Time `json:"last,omitzero"`
	// Counted keeps the machines of one scale-up from counting twice.
	Counted bool `json:"struck,omitempty"`
}

const (
	// One failure can be bad luck.
	toleratedFailures = 1
	firstBackoff      = 10 * time.Minute
	longestBackoff    = 4 * time.Hour
	resetBackoffAfter = 12 * time.Hour
)

// until returns when scale-ups are taken again, or the zero time.
func (b backoff) until() time.Time {
	if b.Failures <= toleratedFailures {
		return time.Time{}
	}
	doublings := min(b.Failures-toleratedFailures-1, 8)
	return b.Last.Add(min(firstBackoff<<doublings, longestBackoff))
}

func (b backoff) check(now time.Time) error {
	if now.Before(b.until()) {
		return fmt.Errorf("%w: %s", ErrRefused, b)
	}
	return nil
}

func (b backoff) String() string {
	return fmt.Sprintf("no scale-up until %s, because machines of the last %d never joined the cluster; check the image, user data and join token, then release the group",
		b.until().UTC().Format(time.RFC3339), b.Failures)
}

// joinFailure has the members that the group had at its latest failure. The
// autoscaler may delete them in several calls, with a scale-up in between, and they
// are still one failure. After a restart it has those that were found then.
type joinFailure struct {
	at      time.Time
	members *snapshot
}

func (f joinFailure) follow(b backoff, now *snapshot) joinFailure {
	switch {
	case b.Failures == 0:
		return joinFailure{}
	case !b.Last.Equal(f.at):
		return joinFailure{at: b.Last, members: now}
	}
	return f
}

func (f joinFailure) includes(m Member) bool {
	if f.members == nil {
		return false
	}
	_, found := f.members.find(m)
	return found
}

// countJoinFailure notes that a machine is being deleted for never having joined.
func (t *txn) countJoinFailure(m Member) {
	if t.Backoff.Counted || t.lastFailure.includes(m) {
		return
	}
	t.Backoff = backoff{Failures: t.Backoff.Failures + 1, Last: t.now, Counted: true}
	if t.Backoff.Failures > toleratedFailures {
		t.warn(event.ScaleUpBraked, nil, "The group is braked: %s", t.Backoff)
	}
}

// resetBackoffIfRecovered ends the backoff once a machine of the group has
// joined, or the last failure is long past.
func (t *txn) resetBackoffIfRecovered() {
	if t.Backoff.Failures <= 0 {
		return
	}
	longPast := t.now.Sub(t.Backoff.Last) > resetBackoffAfter
	joinedSince := func(n *machine.Node) bool { return n != nil && n.Ready && n.Created.After(t.Backoff.Last) }
	if longPast || slices.ContainsFunc(t.memberNodes().nodes, joinedSince) {
		t.Backoff = backoff{}
	}
}
