package hetznerclient

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

var errBudget = errors.New("the project's request budget is low, and the rest is left to the cloud controller manager and the CSI driver")

const (
	// longestWait keeps a request that must yield from holding a lock for long.
	longestWait = 10 * time.Second
	// trickle is the share of the refill that urgent requests get below their
	// floor. Without it, a neighbour that keeps the budget low would stop every
	// deletion for good.
	trickle = 0.25
)

// pacer mirrors the project's token bucket, which others drain too. Each reply
// says what is left, and the bucket fills by its whole size in an hour.
type pacer struct {
	reserve float64

	mu               sync.Mutex
	limit, remaining float64
	at               time.Time
	nextTrickle      time.Time
}

// admit waits until the request may go, or refuses it.
func (p *pacer) admit(ctx context.Context) error {
	wait, ok := p.book(budget.Of(ctx))
	if !ok {
		return errBudget
	}
	return retry.Sleep(ctx, wait)
}

func (p *pacer) book(priority budget.Priority) (wait time.Duration, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limit == 0 {
		return 0, true
	}
	p.refill()
	wait = p.timeFor(p.floor(priority) + 1 - p.remaining)
	if priority == budget.Urgent && wait > 0 {
		if slot := max(p.nextTrickle.Sub(p.at), p.timeFor(1-p.remaining)); slot < wait && slot <= longestWait {
			wait, p.nextTrickle = slot, p.at.Add(slot+p.timeFor(1/trickle))
		}
	}
	yields := priority == budget.Background && wait > 0
	if yields || wait > longestWait {
		return 0, false
	}
	p.remaining--
	return wait, true
}

// floor is what a request of that priority must leave in the bucket.
func (p *pacer) floor(priority budget.Priority) float64 {
	switch priority {
	case budget.Urgent:
		return p.limit * p.reserve / 2
	case budget.Background:
		return p.limit * (p.reserve + (1-p.reserve)/4)
	}
	return p.limit * p.reserve
}

func (p *pacer) timeFor(requests float64) time.Duration {
	return time.Duration(max(0, requests) / p.limit * float64(time.Hour))
}

func (p *pacer) refill() {
	now := time.Now()
	p.remaining = min(p.limit, p.remaining+now.Sub(p.at).Hours()*p.limit)
	p.at = now
}

// learn ignores RateLimit-Reset, which is when the bucket is full again and
// not when the next request may go.
func (p *pacer) learn(reply *http.Response) {
	limit, limitErr := strconv.Atoi(reply.Header.Get("RateLimit-Limit"))
	remaining, remainingErr := strconv.Atoi(reply.Header.Get("RateLimit-Remaining"))
	if limitErr != nil || remainingErr != nil || limit <= 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit, p.remaining, p.at = float64(limit), float64(remaining), time.Now()
}

func (p *pacer) budget() (remaining, limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refill()
	return max(0, int(p.remaining)), int(p.limit)
}
