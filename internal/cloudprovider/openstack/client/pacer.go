package openstackclient

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

const (
	defaultRequestsPerSecond = 20

	defaultPause = 5 * time.Second
	longestPause = 5 * time.Minute
)

// pacer spaces requests out. OpenStack publishes no budget, so the pace is
// ours to choose; a gateway in front of it may still answer 429.
type pacer struct {
	next http.RoundTripper
	// A request passes the gate of its own priority and of each higher one, so
	// that lesser work always leaves a share of the pace unused.
	gates       [3]*rate.Limiter
	pausedUntil atomic.Pointer[time.Time]
}

func newPacer(next http.RoundTripper, perSecond float64) *pacer {
	p := &pacer{next: next}
	for i, share := range [...]float64{0.25, 0.75, 1} {
		limit := share * cmp.Or(perSecond, defaultRequestsPerSecond)
		p.gates[i] = rate.NewLimiter(rate.Limit(limit), max(1, int(2*limit)))
	}
	return p
}

func (p *pacer) RoundTrip(r *http.Request) (*http.Response, error) {
	err := p.wait(r.Context())
	if err == nil {
		err = precondition.Check(r)
	}
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	reply, err := p.next.RoundTrip(r)
	if err == nil && reply.StatusCode == http.StatusTooManyRequests {
		until := time.Now().Add(pause(reply.Header.Get("Retry-After")))
		p.pausedUntil.Store(&until)
	}
	return reply, err
}

func (p *pacer) wait(ctx context.Context) error {
	if until := p.pausedUntil.Load(); until != nil && time.Now().Before(*until) {
		return fault.Errorf(fault.TryLater, "the cloud has asked for no requests until %s", until.UTC().Format(time.RFC3339))
	}
	for _, gate := range p.gates[budget.Of(ctx)-budget.Background:] {
		if err := gate.Wait(ctx); err != nil {
			return fault.Errorf(fault.TryLater, "waiting for a turn: %w", err)
		}
	}
	return nil
}

func pause(retryAfter string) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, longestPause)
	}
	if at, err := http.ParseTime(retryAfter); err == nil {
		return min(time.Until(at), longestPause)
	}
	return defaultPause
}
