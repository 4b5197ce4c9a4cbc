package hetznerclient

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

const (
	actionsPerRequest = 25
	// actionLimit is when an action that never ends is no longer asked about.
	actionLimit = time.Hour
)

// action is a change that Hetzner has accepted.
type action struct {
	id      int64
	command string
	// work is what it does to a server, and Idle for any other resource.
	work  Work
	began time.Time
	due   time.Time
	// sooner wakes the one who waits, when due has been brought forward.
	sooner chan struct{}
	// done is closed once err is set. An action that was lost sight of ends
	// with an unknown outcome.
	done chan struct{}
	err  error
}

func (a *action) finished() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// actions polls all of a project's running actions together.
type actions struct {
	api      *hcloud.Client
	interval time.Duration
	polling  *semaphore.Weighted

	mu      sync.Mutex
	running map[int64]*action
	// took is how long each command last needed.
	took map[string]time.Duration
}

func newActions(api *hcloud.Client, interval time.Duration) *actions {
	return &actions{api: api, interval: interval, polling: newLock(), running: map[int64]*action{}, took: map[string]time.Duration{}}
}

// expect returns how long to leave a new action alone, and whether that rests
// on experience.
func (s *actions) expect(command string) (time.Duration, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	took, known := s.took[command]
	if !known {
		return s.interval, false
	}
	// Hetzner's timestamps are whole seconds.
	return min(s.interval, max(0, took)+time.Second), true
}

// backoff is the time between checks on something that has gone on for so long.
func (s *actions) backoff(age time.Duration) time.Duration {
	return min(max(s.interval, age/4), 6*s.interval)
}

// follow starts to track an action, which is first due after the given time.
func (s *actions) follow(raw *hcloud.Action, work Work, after time.Duration) *action {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	a := &action{
		id: raw.ID, command: raw.Command, work: work, began: now, due: now.Add(after),
		sooner: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if same, ok := s.running[a.id]; ok {
		return same
	}
	for _, earlier := range s.running {
		if after <= s.interval && s.waitsFor(earlier, a) {
			earlier.due = a.due
		}
	}
	s.running[a.id] = a
	s.update(a, raw)
	return a
}

// pollBy brings an action's poll forward.
func (s *actions) pollBy(a *action, due time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.due.Before(due) {
		return
	}
	a.due = due
	select {
	case a.sooner <- struct{}{}:
	default:
	}
}

// waitsFor reports whether an action's poll is put off, so that a new action shares it.
func (s *actions) waitsFor(earlier, a *action) bool {
	if !earlier.due.Before(a.due) || a.began.Sub(earlier.began) >= s.interval/2 {
		return false
	}
	nearlyTogether := a.due.Sub(earlier.due) < s.interval/5
	return earlier.command == a.command || nearlyTogether
}

// update takes in what Hetzner says of an action, which is nil if it says nothing.
func (s *actions) update(a *action, raw *hcloud.Action) {
	switch {
	case raw == nil || raw.ID == 0 || time.Since(a.began) > actionLimit:
		s.finish(a, fault.Errorf(fault.OutcomeUnknown, "lost sight of action %s (%d)", a.command, a.id))
	case raw.Status != hcloud.ActionStatusRunning:
		err := actionError(raw)
		if err == nil {
			s.took[a.command] = raw.Finished.Sub(raw.Started)
		}
		s.finish(a, err)
	}
}

func (s *actions) finish(a *action, err error) {
	a.err = err
	delete(s.running, a.id)
	close(a.done)
}

// poll asks about the actions that are due, if there are any.
func (s *actions) poll(ctx context.Context) error {
	if err := acquire(ctx, s.polling); err != nil {
		return err
	}
	defer s.polling.Release(1)
	// Work that is already paid for is worth finishing on a low budget.
	ctx = budget.With(ctx, budget.Urgent)
	for batch := range slices.Chunk(s.survey(ctx, s.claimDue()), actionsPerRequest) {
		var opts hcloud.ActionListOpts
		for _, a := range batch {
			opts.ID = append(opts.ID, a.id)
		}
		replies, _, err := s.api.Action.List(ctx, opts)
		if err != nil && !hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
			s.abandonOld()
			return ReadError(err, "polling actions")
		}
		byID := actionsByID(replies)
		s.mu.Lock()
		for _, a := range batch {
			s.update(a, byID[a.id])
		}
		s.mu.Unlock()
	}
	return nil
}

// abandonOld applies the time limit when no poll gets through.
func (s *actions) abandonOld() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.running {
		if time.Since(a.began) > actionLimit {
			s.update(a, nil)
		}
	}
}

// claimDue returns the actions that are due, and as many more as ride along
// for free.
func (s *actions) claimDue() []*action {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	all := slices.SortedFunc(maps.Values(s.running), func(a, b *action) int { return a.due.Compare(b.due) })
	due := 0
	for due < len(all) && !all[due].due.After(now) {
		due++
	}
	requests := (due + actionsPerRequest - 1) / actionsPerRequest
	claimed := all[:min(len(all), requests*actionsPerRequest)]
	for _, a := range claimed {
		if next := now.Add(s.backoff(now.Sub(a.began))); next.After(a.due) {
			a.due = next
		}
	}
	return claimed
}

// wait returns the action's result. A failed poll says nothing about the
// action, so it goes on until ctx ends.
func (s *actions) wait(ctx context.Context, a *action) error {
	for {
		s.mu.Lock()
		due := a.due
		s.mu.Unlock()
		select {
		case <-a.done:
			return a.err
		case <-ctx.Done():
			return fault.Errorf(fault.OutcomeUnknown, "waiting for action %s (%d): %w", a.command, a.id, ctx.Err())
		case <-a.sooner:
		case <-time.After(time.Until(due)):
			_ = s.poll(ctx)
		}
	}
}
