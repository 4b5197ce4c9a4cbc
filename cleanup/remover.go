package cleanup

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/event"
)

// Outcome is what became of a leftover.
type Outcome string

// The outcomes.
const (
	Removed Outcome = "removed"
	// Reported means that the mode forbade the removal.
	Reported Outcome = "reported"
	// Stuck means that the cloud refuses the removal for good.
	Stuck Outcome = "stuck"
)

// stuckFor is how long a refused removal is not tried again.
const stuckFor = 24 * time.Hour

// Remover is the one place where a leftover is removed, whoever found it.
type Remover struct {
	cloud  string
	events event.Sink

	mu    sync.Mutex
	stuck map[string]time.Time
}

// NewRemover returns the Remover of one cloud.
func NewRemover(cloud string, events event.Sink) *Remover {
	return &Remover{cloud: cloud, events: events, stuck: map[string]time.Time{}}
}

// Remove removes a leftover if mode is Enforce, and tells the operator either
// way. An error means that it is worth trying again, after a new read.
func (r *Remover) Remove(ctx context.Context, mode Mode, hook Hook, l Leftover) (Outcome, error) {
	if mode != Enforce {
		r.emit(hook, event.LeftoverFound, true, "Found %s, and left it because the mode is %s", l.What, mode)
		return Reported, nil
	}
	key := hook.Name() + "/" + l.Key
	if r.isStuck(key) {
		return Stuck, nil
	}
	switch err := hook.Remove(ctx, l); {
	case err == nil:
		r.emit(hook, event.LeftoverRemoved, false, "Cleared %s", l.What)
		return Removed, nil
	case refusedForGood(err):
		r.markStuck(key)
		r.emit(hook, event.LeftoverStuck, true, "Gave up on %s, which needs a person: %v", l.What, err)
		return Stuck, nil
	default:
		return "", fmt.Errorf("%s: %w", l.What, err)
	}
}

// restore puts back what Remove took away under the same mode.
func (r *Remover) restore(ctx context.Context, mode Mode, hook Hook, l Leftover) error {
	restorer, ok := hook.(Restorer)
	if !ok || mode != Enforce || l.Later {
		return nil
	}
	switch err := restorer.Restore(ctx, l); {
	case err == nil:
		r.emit(hook, event.LeftoverRestored, false, "Restored %s, because the machine stays", l.What)
	case refusedForGood(err), fault.Is(err, fault.NotFound):
		r.emit(hook, event.LeftoverStuck, true, "Can't restore %s: %v", l.What, err)
	default:
		return fmt.Errorf("restoring %s: %w", l.What, err)
	}
	return nil
}

// refusedForGood reports whether err is a lasting refusal of this one request.
// Bad credentials refuse everything, and the work must outlast them.
func refusedForGood(err error) bool { return fault.Is(err, fault.Permanent) && !fault.IsDenied(err) }

func (r *Remover) emit(hook Hook, reason event.Reason, warning bool, format string, args ...any) {
	r.events(event.Event{Reason: reason, Warning: warning, Cloud: r.cloud, Hook: hook.Name(), Message: fmt.Sprintf(format, args...)})
}

func (r *Remover) isStuck(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.stuck[key])
}

func (r *Remover) markStuck(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(r.stuck, func(_ string, until time.Time) bool { return until.Before(now) })
	r.stuck[key] = now.Add(stuckFor)
}
