package openstack

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// locks lets one caller at a time change each resource, so that our own
// changes never collide. The zero value is ready.
type locks struct {
	mu   sync.Mutex
	byID map[string]*lock
}

type lock struct {
	*semaphore.Weighted
	// users hold it or wait for it. Ports come and go, so an unused lock is dropped.
	users int
}

func (l *locks) acquire(ctx context.Context, id string) (release func(), err error) {
	own := l.use(id, +1)
	if err := own.Acquire(ctx, 1); err != nil {
		l.use(id, -1)
		return nil, fault.Errorf(fault.TryLater, "waiting for an earlier change: %w", err)
	}
	return func() {
		own.Release(1)
		l.use(id, -1)
	}, nil
}

// use changes the count of a lock's users, and returns the lock.
func (l *locks) use(id string, change int) *lock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byID == nil {
		l.byID = map[string]*lock{}
	}
	if l.byID[id] == nil {
		l.byID[id] = &lock{Weighted: semaphore.NewWeighted(1)}
	}
	own := l.byID[id]
	own.users += change
	if own.users == 0 {
		delete(l.byID, id)
	}
	return own
}
