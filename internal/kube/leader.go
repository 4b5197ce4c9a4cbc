package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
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
	// slowestLoop is the longest pause between calls that is taken for the
	// autoscaler's --scan-interval.
	slowestLoop = 10 * time.Minute
	// An errand is a term that no call asked for. It is short, and followed by a pause
	// in which a replica that is being called can take the Lease.
	errandDuration, errandPause = 30 * time.Second, 2 * retryPeriod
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
	// Needed reports whether some work can't wait for the autoscaler's next call. It
	// may be set before Run.
	Needed func() bool

	wake chan struct{}

	mu       sync.Mutex
	lastCall time.Time
	// pause is the latest long gap between two calls, which ended at resumed.
	pause   time.Duration
	resumed time.Time
}

// Leader returns this replica's contender. One with nothing to scale is never
// called, and contends always.
func (c *Client) Leader(always bool) *Leader {
	host, _ := os.Hostname()
	identity := host + "_" + strings.ToLower(rand.Text()[:8])
	return &Leader{lease: &lease{client: c, identity: identity}, always: always, Needed: func() bool { return false }, wake: make(chan struct{}, 1)}
}

// Called notes a call from the autoscaler.
func (l *Leader) Called() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(l.lastCall); gap > idleLimit/2 && gap <= slowestLoop {
		l.pause, l.resumed = gap, now
	}
	l.lastCall = now
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// wanted reports whether the autoscaler is still at work. One whose loops are
// far apart gets two of its own pauses, or no term would last from one to the next.
func (l *Leader) wanted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.always || time.Since(l.lastCall) < idleLimit || time.Since(l.resumed) < 2*l.pause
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
			if !l.wanted() {
				retry.Wait(ctx, errandPause-retryPeriod, nil)
			}
		case ctx.Err() != nil || err.Error() == told:
		case errors.Is(err, errHeld):
			told = err.Error()
			log.Info("Waiting to lead", "reason", err)
		default:
			told = err.Error()
			log.Warn("Can't take the Lease, and changes nothing without it", "error", err)
		}
		retry.Wait(ctx, retryPeriod, nil)
	}
}

func (l *Leader) awaitCall(ctx context.Context) bool {
	for !l.wanted() && !l.Needed() && ctx.Err() == nil {
		retry.Wait(ctx, time.Second, l.wake)
	}
	return ctx.Err() == nil
}

// serve runs one term and returns why it ended.
func (l *Leader) serve(ctx context.Context, acquired time.Time, lead func(context.Context)) error {
	t := beginTerm(ctx, acquired.Add(termDuration))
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
			onErrand := time.Since(acquired) < errandDuration && l.Needed()
			if !l.wanted() && !onErrand {
				t.end(errIdle)
			}
			l.renew(holding, t)
		case <-returned:
			l.lease.release(holding)
			return context.Cause(t.ctx)
		}
	}
}

func (l *Leader) renew(ctx context.Context, t *term) {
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
