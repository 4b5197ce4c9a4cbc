package nodegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/journal"
)

// group holds what is known of one node group, and applies turns to it.
type group struct {
	id       string
	driver   Driver
	cloud    *Cloud
	provider *Provider
	wake     chan struct{}

	mu sync.Mutex
	state
	// shown was made from shownFrom and shown.seen.
	shown     *view
	shownFrom *record
}

// state is the part of a group that changes. What it points to does not.
type state struct {
	spec Spec
	// unlisted is since when the group's Source has not listed it, or zero.
	unlisted time.Time

	// seen is nil until the first observation, and trouble is why the last failed.
	seen    *sighting
	trouble error

	template    *corev1.Node
	hourlyPrice float64
	templateErr error
	templateDue time.Time

	// book is nil unless this replica leads. term counts its openings.
	book    *journal.Book[record]
	bookErr error
	term    int
	// writeErr is why the last update of the book failed.
	writeErr error
	// caughtUp is set once this term has tried both the journal and the cloud.
	caughtUp bool
}

var errNotLeading = fmt.Errorf("%w: this replica does not hold the Lease yet", ErrUnavailable)

func newGroup(p *Provider, cloud *Cloud, spec Spec) *group {
	g := &group{id: spec.ID, driver: spec.Driver, cloud: cloud, provider: p, wake: make(chan struct{}, 1)}
	g.configure(spec)
	return g
}

func (g *group) configure(spec Spec) {
	spec.Pace = Pace{
		Idle:   cmp.Or(spec.Pace.Idle, 30*time.Second),
		Active: cmp.Or(spec.Pace.Active, 2*time.Second),
		Apply:  cmp.Or(spec.Pace.Apply, 2*time.Minute),
		Create: cmp.Or(spec.Pace.Create, 15*time.Minute),
	}
	g.change(func(s *state) { s.spec, s.unlisted = spec, time.Time{} })
}

func (g *group) current() state {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.state
}

func (g *group) change(edit func(*state)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit(&g.state)
}

func (s state) retired() bool { return !s.unlisted.IsZero() }

// dismissed reports whether the group takes no new work. A Fleeting one does,
// since it is unlisted whenever it is empty.
func (s state) dismissed() bool { return s.retired() && !s.spec.Fleeting }

// dormant reports whether a retired group is known to need no more attention.
// A Fleeting one that still has members was only missing from one list.
func (s state) dormant() bool {
	inhabited := s.spec.Fleeting && s.seen != nil && len(s.seen.Members) > 0
	return s.retired() && !inhabited && s.bookErr == nil && s.record().spent()
}

var emptyRecord = &record{}

// record returns the journal as last written.
func (s state) record() *record {
	if s.book == nil {
		return emptyRecord
	}
	return s.book.Get()
}

// view returns the group as it is shown, or nil before the first observation.
func (g *group) view() *view {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.record()
	if g.seen == nil || g.shown != nil && g.shownFrom == r && g.shown.seen == g.seen {
		return g.shown
	}
	// The sighting may be ahead of the journal, and nothing must count twice.
	draft := r.Clone()
	g.shown, g.shownFrom = g.begin(g.state, &draft).view(), r
	return g.shown
}

// begin starts a turn on r.
func (g *group) begin(s state, r *record) *turn {
	_, named := g.driver.(Namer)
	t := &turn{record: r, spec: s.spec, naming: g.cloud.Naming, named: named, now: time.Now(), seen: s.seen}
	t.nodes, t.nodesErr = g.provider.nodes()
	if s.seen.term == s.term {
		t.absorb()
	}
	return t
}

// update journals one turn and then tells its Events. After an error from
// decide or from the journal, nothing has changed.
func (g *group) update(ctx context.Context, decide func(*turn) error) error {
	s := g.current()
	switch {
	case s.seen == nil:
		return s.unobserved()
	case s.book == nil && errors.Is(s.bookErr, journal.ErrUnreadable):
		return fmt.Errorf("%w: the group is frozen: %w", ErrRefused, s.bookErr)
	case s.book == nil && s.bookErr != nil:
		return fmt.Errorf("%w: %w", ErrUnavailable, s.bookErr)
	case s.book == nil:
		return errNotLeading
	}
	var (
		t       *turn
		refusal error
	)
	err := s.book.Update(ctx, func(r *record) error {
		t = g.begin(g.current(), r)
		refusal = decide(t)
		return refusal
	})
	if refusal != nil {
		return refusal
	}
	g.change(func(s *state) { s.writeErr = err })
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for _, e := range t.events {
		g.emit(e)
	}
	return nil
}

// unobserved explains why there is no usable sighting.
func (s state) unobserved() error {
	switch {
	case s.trouble == nil:
		return fmt.Errorf("%w: the group has not been read from its cloud yet", ErrUnavailable)
	case fault.Is(s.trouble, fault.Permanent):
		return fmt.Errorf("%w: %w", ErrRefused, s.trouble)
	}
	return fmt.Errorf("%w: the group can't be read from its cloud: %w", ErrUnavailable, s.trouble)
}

// closed says why the group takes no new work, or is nil.
func (s state) closed(r *record, now time.Time) error {
	// A failed read or two should not make the autoscaler back off.
	const grace = time.Minute
	stale := now.Sub(s.seen.at) > s.spec.Pace.Idle+grace
	switch {
	case r.Frozen != "":
		return fmt.Errorf("%w: the group is frozen: %s", ErrRefused, r.Frozen)
	case s.dismissed():
		return fmt.Errorf("%w: the group is no longer listed for scaling", ErrRefused)
	case fault.Is(s.trouble, fault.Permanent), stale && (s.trouble != nil || s.seen.term != s.term):
		return s.unobserved()
	}
	return nil
}

func (g *group) emit(e event.Event) {
	e.Cloud, e.Group = g.cloud.Name, g.id
	g.provider.events(e)
}

func (g *group) warn(format string, args ...any) {
	g.emit(event.Event{Reason: event.GroupTrouble, Warning: true, Message: fmt.Sprintf(format, args...)})
}

func (g *group) nudge() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}
