package linodeclient

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// window is the period of Linode's rate limits, and so the longest pause that
// a reply can ask for.
const window = time.Minute

// reserves is the percentage of a limit that each priority leaves untouched,
// for more urgent work and for the controller manager and the CSI driver.
var reserves = map[budget.Priority]int{budget.Background: 50, budget.Normal: 25, budget.Urgent: 10}

// allowance follows one rate limit through the API's headers, which also count
// what the account's other clients have spent.
type allowance struct {
	mu               sync.Mutex
	limit, remaining int
	reset            time.Time
}

// wait returns when a request of the context's priority may be sent.
func (a *allowance) wait(ctx context.Context) error {
	for {
		if err := ctx.Err(); err != nil {
			return fault.Wrap(fault.TryLater, "", err)
		}
		pause := a.take(budget.Of(ctx))
		if pause <= 0 {
			return nil
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < pause {
			return fault.Errorf(fault.TryLater, "the account is close to its rate limit for this minute")
		}
		retry.Wait(ctx, pause, nil)
	}
}

// take spends one request, or says how long it is until there are more.
func (a *allowance) take(priority budget.Priority) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !time.Now().Before(a.reset) {
		a.remaining, a.reset = a.limit, time.Now().Add(window)
	}
	if a.limit > 0 && a.remaining*100 <= a.limit*reserves[priority] {
		return time.Until(a.reset)
	}
	a.remaining--
	return 0
}

func (a *allowance) update(reply *http.Response) {
	number := func(header string) (int, bool) {
		n, err := strconv.Atoi(reply.Header.Get(header))
		return n, err == nil
	}
	limit, hasLimit := number("X-RateLimit-Limit")
	remaining, hasRemaining := number("X-RateLimit-Remaining")
	reset, hasReset := number("X-RateLimit-Reset")

	a.mu.Lock()
	defer a.mu.Unlock()
	if hasLimit && hasRemaining && hasReset {
		a.limit, a.remaining = limit, remaining
		a.reset = time.Now().Add(min(time.Until(time.Unix(int64(reset), 0)), window))
	}
	if reply.StatusCode == http.StatusTooManyRequests {
		pause := window
		if seconds, ok := number("Retry-After"); ok && seconds < int(window.Seconds()) {
			pause = time.Duration(max(seconds, 1)) * time.Second
		}
		a.limit, a.remaining, a.reset = cmp.Or(a.limit, unknownLimit), 0, time.Now().Add(pause)
	}
}

// unknownLimit stands in when a 429 is all that has been heard of a limit. It
// is the smaller of the two that Linode documents.
const unknownLimit = 200
