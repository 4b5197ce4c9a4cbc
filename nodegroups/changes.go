package nodegroups

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidyscale/tidyscale/internal/event"
)

// request journals a turn of one group and has its loop act on it.
func (p *Provider) request(ctx context.Context, id string, decide func(*group, *turn) error) error {
	g, err := p.group(id)
	if err != nil {
		return err
	}
	if err := g.update(ctx, func(t *turn) error { return decide(g, t) }); err != nil {
		return fmt.Errorf("group %q: %w", id, err)
	}
	g.nudge()
	return nil
}

// Increase accepts delta more machines for a group.
func (p *Provider) Increase(ctx context.Context, id string, delta int) error {
	if delta <= 0 {
		return fmt.Errorf("%w: delta must be above zero, and is %d", ErrInvalid, delta)
	}
	return p.request(ctx, id, func(g *group, t *turn) error {
		if err := g.current().closed(t.record, t.now); err != nil {
			return err
		}
		if namer, ok := g.driver.(Namer); ok {
			return t.increase(delta, namer.NewName)
		}
		return t.increase(delta, func() string { return "new-" + strings.ToLower(rand.Text()[:12]) })
	})
}

// Decrease cancels up to -delta of a group's machines that don't exist yet.
func (p *Provider) Decrease(ctx context.Context, id string, delta int) error {
	if delta >= 0 {
		return fmt.Errorf("%w: delta must be below zero, and is %d", ErrInvalid, delta)
	}
	err := p.request(ctx, id, func(_ *group, t *turn) error {
		t.decrease(-delta)
		return nil
	})
	if err == nil || errors.Is(err, ErrUnknownGroup) || errors.Is(err, errNotLeading) {
		return err
	}
	// An error would stop every group. The autoscaler sees that the target is
	// unchanged, and asks again.
	p.events(event.Event{Reason: event.GroupTrouble, Warning: true, Group: id, Message: "Nothing was cancelled: " + err.Error()})
	return nil
}

// Delete accepts the deletion of all of the given nodes of a group, or of none.
func (p *Provider) Delete(ctx context.Context, id string, refs []NodeRef) error {
	if len(refs) == 0 {
		return fmt.Errorf("%w: no node is named", ErrInvalid)
	}
	var others []*view
	for _, g := range p.all() {
		if g.id != id && g.cloud.Naming.BySystemUUID {
			if v := g.view(); v != nil {
				others = append(others, v)
			}
		}
	}
	return p.request(ctx, id, func(g *group, t *turn) error { return t.remove(refs, others, g.current().closed(t.record, t.now)) })
}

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
