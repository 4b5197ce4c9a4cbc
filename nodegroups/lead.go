package nodegroups

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/retry"
)

const (
	listEvery = time.Minute
	// catchUpFor is how long a new leader waits for a slow group before it
	// serves the others.
	catchUpFor = 10 * time.Second
)

// term is one period of leadership.
type term struct {
	began    time.Time
	caughtUp atomic.Bool
}

// Refresh fails until this replica leads and has read its journal.
func (p *Provider) Refresh() error {
	t := p.term.Load()
	if t == nil {
		return errNotLeading
	}
	if t.caughtUp.Load() {
		return nil
	}
	for _, g := range p.all() {
		if t.awaits(g.current()) {
			return fmt.Errorf("%w: this replica has just taken the lead and is reading group %q", ErrUnavailable, g.id)
		}
	}
	t.caughtUp.Store(true)
	return nil
}

// awaits reports whether a new leader should still wait for a group.
func (t *term) awaits(s state) bool {
	age := time.Since(t.began)
	if s.caughtUp || s.retired || age >= catchUpFor {
		return false
	}
	// While the cloud is slow, a sighting from just before the term will do for
	// a group that has no work.
	recent := s.seen != nil && t.began.Sub(s.seen.at) < s.spec.Pace.Idle
	idle := s.book != nil && !s.record().unfinished()
	return age <= time.Second || !recent || !idle
}

// Lead carries out all groups' work until ctx ends. It may be called again.
func (p *Provider) Lead(ctx context.Context, store journal.Store) {
	p.term.Store(&term{began: time.Now()})
	defer context.AfterFunc(ctx, func() { p.term.Store(nil) })()
	defer p.term.Store(nil)
	var clouds sync.WaitGroup
	for _, cloud := range p.clouds {
		clouds.Go(func() { p.leadCloud(ctx, cloud, store) })
	}
	<-ctx.Done()
	clouds.Wait()
}

func (p *Provider) leadCloud(ctx context.Context, cloud *Cloud, store journal.Store) {
	running := loops{}
	defer running.stopAll()
	keeper := &rosterKeeper{provider: p, cloud: cloud, store: store}
	for _, g := range p.of(cloud) {
		// Another replica may have given it work since the last term.
		g.change(func(s *state) { s.finished = false })
	}
	// Groups that are already known don't wait for the cloud to list them again.
	running.adjust(ctx, p.of(cloud), store)
	for wait := time.Duration(0); retry.Wait(ctx, wait, nil); {
		wait = listEvery
		if !p.list(ctx, cloud) {
			wait = listEvery / 4
		}
		if err := keeper.update(ctx); err != nil && ctx.Err() == nil {
			wait = listEvery / 4
			p.warn(cloud, "A restart may forget the work of a group with no machine: %v", err)
		}
		running.adjust(ctx, p.of(cloud), store)
	}
}

// loops holds the function that stops each running group's loop and waits for it.
type loops map[*group]func()

// adjust runs every group until it is retired and its journal shows no more work.
func (l loops) adjust(ctx context.Context, groups []*group, store journal.Store) {
	for _, g := range groups {
		switch s := g.current(); {
		case s.finished:
		case l[g] == nil:
			loopCtx, stop := context.WithCancel(ctx)
			var loop sync.WaitGroup
			loop.Go(func() { g.lead(loopCtx, store) })
			l[g] = func() { stop(); loop.Wait() }
		case s.retired && s.book != nil && s.record().spent():
			l[g]()
			delete(l, g)
			// A request may have come in while the loop was stopping.
			g.change(func(now *state) { now.finished = s.record().spent() })
		}
	}
}

func (l loops) stopAll() {
	for _, stop := range l {
		stop()
	}
}
