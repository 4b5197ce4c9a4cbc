package nodegroups

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/budget"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/retry"
)

// lead carries out the group's work until ctx ends.
func (g *group) lead(ctx context.Context, store journal.Store) {
	defer g.change(func(s *state) { s.book, s.bookErr, s.writeErr, s.caughtUp = nil, nil, nil, false })
	journal.Hold(ctx, store, journal.Name("group", g.cloud.Name+"/"+g.id), func(book *journal.Book[record]) {
		g.change(func(s *state) { s.book, s.bookErr, s.term = book, nil, s.term+1 })
		g.work(ctx, book)
	}, func(err error) {
		g.change(func(s *state) { s.book, s.bookErr, s.caughtUp = nil, err, true })
		if !errors.Is(err, journal.ErrUnreadable) {
			g.warn("The group's journal can't be opened: %v", err)
			return
		}
		g.emit(event.Event{Reason: event.GroupFrozen, Warning: true, Message: "The group is frozen: " + err.Error()})
		_ = g.observe(ctx) // Reads are still served, and observe reports its own trouble.
	})
}

// work is the loop: observe, decide, journal, act.
func (g *group) work(ctx context.Context, book *journal.Book[record]) {
	stirred := time.Now()
	since := spell{reachable: stirred, calm: stirred}
	for book.Err() == nil {
		if s := g.current(); s.dormant() {
			// It asks its cloud nothing, and still takes a repeated request.
			if !retry.Wait(ctx, s.spec.Pace.Idle, g.wake) {
				return
			}
			continue
		}
		cleanupChanged := g.cloud.Cleaner.Changed()
		before := g.current()
		g.settle(ctx)
		// Only a sighting made since the last request can justify the next.
		observed := g.observe(ctx) == nil
		g.change(func(s *state) { s.caughtUp = true })
		acted := false
		if observed {
			since.note(before.trouble != nil, g.current().seen.Busy)
			var err error
			if acted, err = g.step(ctx, since); err != nil {
				since.reachable = time.Now()
			}
			g.settle(ctx)
			g.readTemplate(ctx)
		}
		now := g.current()
		if acted || progressed(before, now) {
			stirred = time.Now()
		}
		if !now.record().waitsForCleanup() {
			cleanupChanged = nil
		}
		// Requests that arrive together are looked at together.
		if !retry.Wait(ctx, now.spec.Pace.Active/8, nil) {
			return
		}
		if acted {
			continue
		}
		select {
		case <-ctx.Done():
			return
		case <-g.wake:
			stirred = time.Now()
		case <-cleanupChanged:
		case <-time.After(now.pause(time.Since(stirred))):
		}
	}
}

// note takes in a successful observation.
func (s *spell) note(afterFailure, busy bool) {
	if afterFailure {
		s.reachable = time.Now()
	}
	if afterFailure || busy {
		s.calm = time.Now()
	}
}

// step takes one turn on a fresh sighting, and reports whether it sent a
// change. The error is an outage of the journal or of Kubernetes.
func (g *group) step(ctx context.Context, since spell) (bool, error) {
	verdicts := g.askWhoIsGone(ctx)
	var (
		next     *submission
		nodesErr error
	)
	err := g.update(ctx, func(t *turn) error {
		t.spell = since
		t.confirm(verdicts)
		t.review()
		next, nodesErr = t.plan(g.cloud.Cleaner), t.nodesErr
		return nil
	})
	if err != nil && ctx.Err() == nil {
		g.warn("The group's work is waiting for its journal: %v", err)
	}
	if err != nil || next == nil || ctx.Err() != nil {
		return false, errors.Join(err, nodesErr)
	}
	reply := g.apply(ctx, next.Change)
	// If this is lost the change is in doubt, which the next turn can handle.
	_ = g.update(ctx, func(t *turn) error {
		t.conclude(next, reply)
		return nil
	})
	return true, nodesErr
}

func (g *group) apply(ctx context.Context, change Change) error {
	if len(change.Delete) > 0 {
		ctx = budget.With(ctx, budget.Urgent)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return g.driver.Apply(ctx, change)
}

// pause is the time to the next observation: short while things happen, and
// longer the longer that nothing has.
func (s state) pause(sinceProgress time.Duration) time.Duration {
	pace := s.spec.Pace
	if s.trouble == nil && !s.record().unfinished() && s.seen != nil && !s.seen.changing() {
		return pace.Idle
	}
	return min(max(sinceProgress/8, pace.Active), pace.Idle)
}

func progressed(before, now state) bool {
	if before.seen == nil || now.seen == nil || before.trouble == nil && now.trouble != nil {
		return before.seen != now.seen || before.trouble == nil
	}
	return before.seen.Busy != now.seen.Busy || !slices.EqualFunc(before.seen.Members, now.seen.Members, func(a, b Member) bool {
		return a.Key == b.Key && a.ID == b.ID && a.State == b.State
	})
}
