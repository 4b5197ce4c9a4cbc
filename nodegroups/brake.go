package nodegroups

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// brake stops the buying of machines that never join the cluster. The
// autoscaler alone would delete and replace them for ever.
type brake struct {
	// Strikes counts the scale-ups in a row whose machines did not join.
	Strikes int       `json:"strikes,omitempty"`
	Last    time.Time `json:"last,omitzero"`
	// Struck keeps the machines of one scale-up from counting twice.
	Struck bool `json:"struck,omitempty"`
}

const (
	// One failure can be bad luck.
	freeStrikes              = 1
	firstBrake, longestBrake = 10 * time.Minute, 4 * time.Hour
	forgiveAfter             = 12 * time.Hour
)

// until returns when scale-ups are taken again, or the zero time.
func (b brake) until() time.Time {
	if b.Strikes <= freeStrikes {
		return time.Time{}
	}
	return b.Last.Add(min(firstBrake<<min(b.Strikes-freeStrikes-1, 8), longestBrake))
}

func (b brake) check(now time.Time) error {
	if now.Before(b.until()) {
		return fmt.Errorf("%w: %s", ErrRefused, b)
	}
	return nil
}

func (b brake) String() string {
	return fmt.Sprintf("no scale-up until %s, because machines of the last %d never joined the cluster; check the image, user data and join token, then release the group",
		b.until().UTC().Format(time.RFC3339), b.Strikes)
}

// strike notes that a machine is being deleted for never having joined.
func (t *turn) strike() {
	if t.Brake.Struck {
		return
	}
	t.Brake = brake{Strikes: t.Brake.Strikes + 1, Last: t.now, Struck: true}
	if t.Brake.Strikes > freeStrikes {
		t.warn(event.ScaleUpBraked, nil, "The group is braked: %s", t.Brake)
	}
}

// forgive releases the brake once a machine of the group has joined.
func (t *turn) forgive() {
	joinedSince := func(n *machine.Node) bool { return n != nil && n.Ready && n.Created.After(t.Brake.Last) }
	if t.Brake.Strikes > 0 && (t.now.Sub(t.Brake.Last) > forgiveAfter || slices.ContainsFunc(t.tenants().nodes, joinedSince)) {
		t.Brake = brake{}
	}
}
