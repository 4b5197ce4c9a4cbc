package nodegroups

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/retry"
)

// record is one group's journal: unfinished work and short-lived tombstones.
// It holds no size. The cloud is the authority on what exists, so a resize
// from outside is adopted and not fought.
type record struct {
	Launches  []launch   `json:"launches,omitempty"`
	Deletions []deletion `json:"deletions,omitempty"`
	// Resize is the one change in flight in a group that is resized by count.
	Resize *resize `json:"resize,omitempty"`
	// Frozen is why the group takes no change until an operator releases it.
	Frozen string `json:"frozen,omitempty"`
	Brake  brake  `json:"brake,omitzero"`
}

// delivery is how far a launch or a deletion has come on its way to the cloud.
type delivery struct {
	// Sent is journalled before the first request. While it is set the cloud
	// may have acted, whatever it replied.
	Sent time.Time `json:"sent,omitzero"`
	// Accepted is when the cloud last agreed.
	Accepted time.Time `json:"accepted,omitzero"`
	// Repeated is set once it is not to be sent again for having had no effect.
	Repeated bool        `json:"repeated,omitempty"`
	Retry    retry.State `json:"retry,omitzero"`
}

func (d delivery) sent() bool     { return !d.Sent.IsZero() }
func (d delivery) accepted() bool { return !d.Accepted.IsZero() }

// repeat makes an accepted request due again.
func (d *delivery) repeat(now time.Time) {
	*d = delivery{Sent: d.Sent, Repeated: true, Retry: retry.State{NextTry: now}}
}

// launch is one machine that was asked for.
type launch struct {
	// Key is a Namer's name for the machine, and otherwise a random token.
	Key string    `json:"key"`
	At  time.Time `json:"at"`
	delivery
	// Failure keeps the launch as a failed instance until the autoscaler deletes it.
	Failure *Failure `json:"failure,omitempty"`
	// Cancelled launches were sent and are no longer wanted. If the machine
	// appears, it is deleted.
	Cancelled bool `json:"cancelled,omitempty"`
	// Became is the key of the member that a resize made for this launch. The
	// launch remains for a while, because its placeholder may still be in use.
	Became string `json:"became,omitempty"`
	// Ended is when the launch failed, was cancelled or became a member.
	Ended time.Time `json:"ended,omitzero"`
}

// open reports whether the launch is still to be fulfilled.
func (l launch) open() bool { return l.Ended.IsZero() }

// deletion is one member that was asked to go.
type deletion struct {
	Member Member        `json:"member"`
	Node   *machine.Node `json:"node,omitempty"`
	At     time.Time     `json:"at"`
	// Drained means that the Node had the autoscaler's taint, and Unjoined that
	// it goes for not having joined. Either must still hold when it is sent.
	Drained  bool `json:"drained,omitempty"`
	Unjoined bool `json:"unjoined,omitempty"`
	delivery
	End   ending    `json:"end,omitempty"`
	Ended time.Time `json:"ended,omitzero"`
	// Announced is set once the operator and Kubernetes know of the end, and
	// Settled once cleanup does too.
	Announced bool `json:"announced,omitempty"`
	Settled   bool `json:"settled,omitempty"`
}

// ending is how a deletion ended.
type ending string

const (
	// gone means that the cloud has confirmed it.
	gone ending = "gone"
	// failed means that the cloud would not do it.
	failed ending = "failed"
	// withdrawn means that it was no longer safe to ask.
	withdrawn ending = "withdrawn"
)

func (d deletion) open() bool { return d.End == "" }

// resize is what a change by count must not disturb.
type resize struct {
	// Before holds the keys of the members at the time.
	Before []string `json:"before,omitempty"`
	Shrink bool     `json:"shrink,omitempty"`
}

// excusing returns the resize with some members no longer expected to stay.
func (r resize) excusing(keys ...string) *resize {
	r.Before = slices.DeleteFunc(slices.Clone(r.Before), func(key string) bool { return slices.Contains(keys, key) })
	return &r
}

// How long ended work is remembered.
const (
	// The autoscaler can use an outdated instance id for two minutes.
	aliasFor = 5 * time.Minute
	// It can name a deleted node again minutes later.
	tombstoneFor = 30 * time.Minute
	// It deletes a failed instance in its next loop, if it is running.
	failureFor = time.Hour
	// It would repeat a failed deletion of a failed instance in every loop.
	refusalFor = 5 * time.Minute
	// Cleanup whose journal is broken for this long is left to the sweep.
	unsettledFor = 24 * time.Hour
)

// Clone implements [journal.Record]. What the pointers lead to is never edited.
func (r record) Clone() record {
	r.Launches, r.Deletions = slices.Clone(r.Launches), slices.Clone(r.Deletions)
	return r
}

// Validate implements [journal.Record].
func (r record) Validate() error {
	for _, l := range r.Launches {
		if l.Key == "" {
			return errors.New("a launch has no key")
		}
	}
	for _, d := range r.Deletions {
		if d.Member.Key == "" {
			return errors.New("a deletion names no member")
		}
		if d.Drained && d.Node == nil {
			return fmt.Errorf("the deletion of %s is drained and has no Node", d.Member.Key)
		}
		if !slices.Contains([]ending{"", gone, failed, withdrawn}, d.End) {
			return fmt.Errorf("the deletion of %s has the unknown end %q", d.Member.Key, d.End)
		}
	}
	return nil
}

// unfinished reports whether the group has work to do.
func (r *record) unfinished() bool {
	return r.Resize != nil ||
		slices.ContainsFunc(r.Launches, func(l launch) bool { return l.open() || l.Cancelled }) ||
		slices.ContainsFunc(r.Deletions, func(d deletion) bool { return !d.Settled })
}

// spent reports whether the group has neither work to do nor a failure to show.
func (r *record) spent() bool {
	return !r.unfinished() && !slices.ContainsFunc(r.Launches, func(l launch) bool { return l.Failure != nil && time.Since(l.Ended) < failureFor })
}

// openLaunches yields the launches that are still to be fulfilled.
func (r *record) openLaunches(yield func(*launch) bool) {
	for i := range r.Launches {
		if r.Launches[i].open() && !yield(&r.Launches[i]) {
			return
		}
	}
}

// openDeletions yields the deletions that have not ended.
func (r *record) openDeletions(yield func(*deletion) bool) {
	for i := range r.Deletions {
		if r.Deletions[i].open() && !yield(&r.Deletions[i]) {
			return
		}
	}
}
