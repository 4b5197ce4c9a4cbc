package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// leaseDuration is how long a rival waits for a silent holder.
	leaseDuration = 15 * time.Second
	// termDuration is how long a holder acts on one renewal. The rest of
	// leaseDuration is for its requests in flight to land.
	termDuration = 10 * time.Second
	retryPeriod  = 2 * time.Second
	// idleLimit is several of the autoscaler's loops.
	idleLimit = time.Minute
)

var (
	errIdle    = errors.New("the autoscaler has stopped calling")
	errExpired = errors.New("the Lease was not renewed in time")
)

// Leader decides when this replica may act. Only the elected autoscaler calls
// its sidecar, so a replica contends for the Lease only while it is called.
//
// It stands in for client-go's elector, which links every API group's client,
// releases the Lease before the work has stopped, and lets a process that was
// paused act for seconds after another has taken over.
type Leader struct {
	lease  *lease
	always bool

	lastCall atomic.Pointer[time.Time]
	wake     chan struct{}
	leading  atomic.Bool
}

// Leader returns this replica's contender. One with nothing to scale is never
// called, and contends always.
func (c *Client) Leader(always bool) *Leader {
	host, _ := os.Hostname()
	identity := host + "_" + strings.ToLower(rand.Text()[:8])
	return &Leader{lease: &lease{client: c, identity: identity}, always: always, wake: make(chan struct{}, 1)}
}

// Called notes a call from the autoscaler.
func (l *Leader) Called() {
	l.lastCall.Store(new(time.Now()))
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Leading reports whether a term is running.
func (l *Leader) Leading() bool { return l.leading.Load() }

func (l *Leader) wanted() bool {
	last := l.lastCall.Load()
	return l.always || last != nil && time.Since(*last) < idleLimit
}

// Run calls lead for each term until ctx ends. A term's context ends when the
// Lease is lost or no longer wanted, and the Lease is released only after lead
// has returned.
func (l *Leader) Run(ctx context.Context, lead func(context.Context)) {
	log := l.lease.client.log.With("lease", l.lease.String())
	var told string
	for l.awaitCall(ctx) {
		began := time.Now()
		err := l.lease.acquire(ctx)
		switch {
		case err == nil:
			told = ""
			log.Info("Leading", "identity", l.lease.identity)
			log.Info("No longer leading", "reason", l.serve(ctx, began, lead))
		case ctx.Err() != nil || err.Error() == told:
		case errors.Is(err, errHeld):
			told = err.Error()
			log.Info("Waiting to lead", "reason", err)
		default:
			told = err.Error()
			log.Warn("Can't take the Lease, and changes nothing without it", "error", err)
		}
		select {
		case <-time.After(retryPeriod):
		case <-ctx.Done():
		}
	}
}

func (l *Leader) awaitCall(ctx context.Context) bool {
	for !l.wanted() && ctx.Err() == nil {
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// serve runs one term and returns why it ended.
func (l *Leader) serve(ctx context.Context, acquired time.Time, lead func(context.Context)) error {
	t := beginTerm(ctx, acquired.Add(termDuration))
	l.leading.Store(true)
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		defer t.end(nil)
		lead(t.ctx)
	}()
	// Renewals outlast the term: the Lease is ours until the work has stopped.
	holding := context.WithoutCancel(ctx)
	renewals := time.NewTicker(retryPeriod)
	defer renewals.Stop()
	for {
		select {
		case <-renewals.C:
			l.renew(holding, t)
		case <-returned:
			l.leading.Store(false)
			l.lease.release(holding)
			return context.Cause(t.ctx)
		}
	}
}

func (l *Leader) renew(ctx context.Context, t *term) {
	if !l.wanted() {
		t.end(errIdle)
	}
	began := time.Now()
	switch err := l.lease.renew(ctx); {
	case err == nil:
		t.extend(began.Add(termDuration))
	case errors.Is(err, errHeld):
		t.end(err)
	default:
		l.lease.client.log.Warn("Can't renew the Lease", "lease", l.lease.String(), "error", err)
	}
}
