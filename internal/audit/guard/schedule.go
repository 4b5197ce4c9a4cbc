package guard

import (
	"sync"
	"time"
)

const (
	// gather lets changes that come together share a check.
	gather = time.Second
	// shortestGap keeps a cluster that never rests from using up the API budget.
	shortestGap = 4 * time.Second
)

// schedule says when the next check is due. After a change of the Nodes the
// checks come at 1, 5, 13, 29 and 61 s, then every AlertInterval until AlertFor
// is over, and then every Interval.
type schedule struct {
	settings Settings
	// changed wakes the loop, so that it asks for the time again.
	changed chan struct{}

	mu sync.Mutex
	// began and ended frame the latest check.
	began, ended time.Time
	// asked is when a check is wanted because something has happened, and
	// deadline when one is wanted for a fault's next step. Either may be zero.
	asked, deadline time.Time
	// nodesChanged starts the time of alert, and quickFrom the quick checks.
	nodesChanged, quickFrom time.Time
}

func newSchedule(settings Settings) *schedule {
	return &schedule{settings: settings, changed: make(chan struct{}, 1)}
}

func (s *schedule) update(change func(now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(time.Now())
	signal(s.changed)
}

// start asks for a check at once. A Node may have come or gone just before this
// term, so it begins alert.
func (s *schedule) start() {
	s.update(func(now time.Time) { s.deadline, s.nodesChanged = now, now })
}

// checkWithin asks for one check, which may be put off to keep checks apart.
func (s *schedule) checkWithin(d time.Duration) {
	s.update(func(now time.Time) { s.asked = earliest(s.asked, now.Add(d)) })
}

// checkAt asks for one check that is not put off. The zero time asks for none.
func (s *schedule) checkAt(deadline time.Time) {
	s.update(func(time.Time) { s.deadline = earliest(s.deadline, deadline) })
}

// noteNodeChange asks for a check and starts the time of alert, with or without
// the quick checks.
func (s *schedule) noteNodeChange(quick bool) {
	s.update(func(now time.Time) {
		s.asked, s.nodesChanged = earliest(s.asked, now.Add(gather)), now
		if quick {
			s.quickFrom = now
		}
	})
}

// begin notes that a check starts, which serves every request so far.
func (s *schedule) begin() {
	s.update(func(now time.Time) { s.began, s.asked, s.deadline = now, time.Time{}, time.Time{} })
}

func (s *schedule) end() {
	s.update(func(now time.Time) { s.ended = now })
}

func (s *schedule) next() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	gap := s.settings.Interval
	if age := s.began.Sub(s.nodesChanged); age >= 0 && age < s.settings.AlertFor {
		gap = s.settings.AlertInterval
	}
	due := earliest(s.ended.Add(gap), s.deadline)

	asked := s.asked
	if age := s.began.Sub(s.quickFrom); age >= 0 && age < s.settings.AlertInterval {
		// The gap doubles each time.
		asked = earliest(asked, s.began.Add(age+shortestGap-gather))
	}
	if asked.IsZero() {
		return due
	}
	// A slow check is followed by a pause as long as itself.
	rested := s.ended.Add(max(shortestGap, s.ended.Sub(s.began)))
	if asked.Before(rested) {
		asked = rested
	}
	return earliest(due, asked)
}

// earliest returns the earlier of two times. The zero time stands for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}
