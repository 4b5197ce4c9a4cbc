package journal

import (
	"maps"
	"slices"
	"sync"
)

// RollbackWait is a [Wait] of one record.
type RollbackWait struct {
	Record string `json:"record"`
	Wait
}

// Tracker is a Store that knows which of the records written through it an older
// release can't read.
type Tracker struct {
	Store

	mu    sync.Mutex
	waits map[string][]Wait
}

// Track wraps a Store.
func Track(store Store) *Tracker { return &Tracker{Store: store, waits: map[string][]Wait{}} }

// RollbackWaits returns what a rollback must wait for, in order of record.
func (t *Tracker) RollbackWaits() (all []RollbackWait) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.waits)) {
		for _, wait := range t.waits[name] {
			all = append(all, RollbackWait{Record: name, Wait: wait})
		}
	}
	return all
}

// note takes the waits of a write. After one in doubt the store may hold either
// version, so the earlier waits stay.
func (t *Tracker) note(name string, waits []Wait, inDoubt bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !inDoubt {
		delete(t.waits, name)
	}
	for _, wait := range waits {
		if !slices.Contains(t.waits[name], wait) {
			t.waits[name] = append(t.waits[name], wait)
		}
	}
}
