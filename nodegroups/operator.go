package nodegroups

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/internal/event"
)

// Release lifts a group's freeze and its brake.
func (p *Provider) Release(ctx context.Context, id string) error {
	return p.request(ctx, id, func(_ *group, t *txn) error {
		if t.Frozen == "" && t.Backoff.Failures == 0 {
			return fmt.Errorf("%w: it is neither frozen nor braked", ErrRefused)
		}
		t.Frozen, t.Backoff = "", backoff{}
		t.emit(event.OperatorIntervened, nil, "An operator released the group")
		return nil
	})
}

// Drop forgets one piece of a group's unfinished work. Whatever the cloud
// makes of a request that was already sent is then adopted.
func (p *Provider) Drop(ctx context.Context, id, key string) error {
	return p.request(ctx, id, func(_ *group, t *txn) error {
		hadLaunch, hadDeletion := t.dropLaunch(key), t.dropDeletion(key)
		if !hadLaunch && !hadDeletion {
			return fmt.Errorf("%w: it has no unfinished work with key %q", ErrInvalid, key)
		}
		t.emit(event.OperatorIntervened, nil, "An operator dropped the unfinished work on %s", key)
		return nil
	})
}

func (t *txn) dropLaunch(key string) (found bool) {
	before := len(t.Launches)
	t.Launches = slices.DeleteFunc(t.Launches, func(l launch) bool { return l.Key == key && l.phase() != launchFulfilled })
	return len(t.Launches) < before
}

func (t *txn) dropDeletion(key string) (found bool) {
	for d := range t.openDeletions {
		if d.Member.Key == key && d.phase() == deletionPending {
			t.callOff(d, failed, "an operator dropped its deletion")
			return true
		}
	}
	before := len(t.Deletions)
	t.Deletions = slices.DeleteFunc(t.Deletions, func(d deletion) bool { return d.Member.Key == key && d.unfinished() })
	found = len(t.Deletions) < before
	if found && t.Resize.phase() == shrinking {
		// The resize in flight names the member, which may still go.
		t.Resize = t.Resize.without(key)
	}
	return found
}
