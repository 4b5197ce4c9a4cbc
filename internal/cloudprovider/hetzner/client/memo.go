package hetznerclient

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// memo remembers lookups for a while, so that callers share one request.
type memo[T any] struct {
	mu      sync.Mutex
	entries map[string]*memoEntry[T]
}

type memoEntry[T any] struct {
	lock    *semaphore.Weighted
	value   *T
	err     error
	expires time.Time
}

// get returns the last value that was found even together with an error.
func (m *memo[T]) get(ctx context.Context, key string, life time.Duration, look func() (*T, error)) (*T, error) {
	e := m.entry(key)
	if err := acquire(ctx, e.lock); err != nil {
		return nil, err
	}
	defer e.lock.Release(1)
	if time.Now().Before(e.expires) {
		return e.value, e.err
	}
	value, err := look()
	switch {
	case err == nil:
		e.value, e.err, e.expires = value, nil, time.Now().Add(life)
	case fault.Is(err, fault.NotFound):
		e.err, e.expires = err, time.Now().Add(life)
	}
	return e.value, err
}

func (m *memo[T]) entry(key string) *memoEntry[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[string]*memoEntry[T]{}
	}
	if m.entries[key] == nil {
		m.entries[key] = &memoEntry[T]{lock: newLock()}
	}
	return m.entries[key]
}
