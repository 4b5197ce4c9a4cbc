package openstack

import (
	"context"
	"sync"

	"github.com/tidyscale/tidyscale/internal/fault"
)

// turns lets one caller at a time change each resource, so that our own
// changes never collide. The zero value is ready.
type turns struct {
	mu    sync.Mutex
	taken map[string]chan struct{}
}

func (t *turns) take(ctx context.Context, id string) (release func(), err error) {
	for {
		t.mu.Lock()
		done, busy := t.taken[id]
		if !busy {
			if t.taken == nil {
				t.taken = map[string]chan struct{}{}
			}
			t.taken[id] = make(chan struct{})
		}
		t.mu.Unlock()
		if !busy {
			return func() { t.release(id) }, nil
		}
		select {
		case <-done:
		case <-ctx.Done():
			return nil, fault.Errorf(fault.TryLater, "waiting for an earlier change: %w", ctx.Err())
		}
	}
}

func (t *turns) release(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.taken[id])
	delete(t.taken, id)
}
