package nodegroups

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/internal/event"
)

// Release lifts a group's freeze and its brake.
func (p *Provider) Release(ctx context.Context, id string) error {
	return p.request(ctx, id, func(_ *group, t *turn) error {
		if t.Frozen == "" && t.Brake.Strikes == 0 {
			return fmt.Errorf("%w: it is neither frozen nor braked", ErrRefused)
		}
		t.Frozen, t.Brake = "", brake{}
		t.tell(event.OperatorIntervened, nil, "An operator released the group")
		return nil
	})
}

// Drop forgets one piece of a group's unfinished work. Whatever the cloud
// makes of a request that was already sent is then adopted.
func (p *Provider) Drop(ctx context.Context, id, key string) error {
	return p.request(ctx, id, func(_ *group, t *turn) error {
		before := len(t.Launches) + len(t.Deletions)
		found := false
		for d := range t.openDeletions {
			if d.Member.Key == key && !d.sent() {
				t.callOff(d, failed, "an operator dropped its deletion")
				found = true
			}
		}
		t.Launches = slices.DeleteFunc(t.Launches, func(l launch) bool { return l.Key == key && l.Became == "" })
		if !found {
			t.Deletions = slices.DeleteFunc(t.Deletions, func(d deletion) bool { return d.Member.Key == key && !d.Settled })
		}
		if !found && before == len(t.Launches)+len(t.Deletions) {
			return fmt.Errorf("%w: it has no unfinished work with key %q", ErrInvalid, key)
		}
		t.tell(event.OperatorIntervened, nil, "An operator dropped the unfinished work on %s", key)
		return nil
	})
}
