package nodegroups

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/journal"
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
	if s.caughtUp || s.retired() || age >= catchUpFor {
		return false
	}
	// While the cloud is slow, a snapshot from just before the term will do for
	// a group that has no work.
	recent := s.snapshot != nil && t.began.Sub(s.snapshot.at) < s.spec.Pace.Idle
	idle := s.book != nil && !s.record().unfinished()
	willDo := age > time.Second && recent && idle
	return !willDo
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
	p.expireSpared(ctx)
	<-ctx.Done()
	clouds.Wait()
}

// leadCloud keeps a loop running for each group that the cloud has had.
func (p *Provider) leadCloud(ctx context.Context, cloud *Cloud, store journal.Store) {
	var loops sync.WaitGroup
	defer loops.Wait()
	running := map[*group]bool{}
	keeper := &rosterKeeper{provider: p, cloud: cloud, store: store}
	// Groups that are already known don't wait for the cloud to list them again.
	for pause := time.Duration(0); ; {
		if err := keeper.update(ctx); err != nil && ctx.Err() == nil {
			p.warn(cloud, "A restart may forget the work of a group with no machine: %v", err)
		}
		for _, g := range p.of(cloud) {
			if !running[g] {
				running[g] = true
				loops.Go(func() { g.lead(ctx, store) })
			}
		}
		if !retry.Wait(ctx, pause, nil) {
			return
		}
		pause = listEvery
		if !p.list(ctx, cloud) {
			pause = listEvery / 4
		}
	}
}
