// Package hetznerclient is the one client that a Hetzner Cloud project's drivers and
// cleanup adapters share. It spends the project's request budget with care:
// requests are paced, servers are cached, and actions are polled together.
//
// It starts no goroutine. Whoever needs an answer does the reading that is due.
package hetznerclient

import (
	"context"
	"net/http"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"
)

const (
	requestTimeout = time.Minute
	pageSize       = 50
)

// Config describes a project.
type Config struct {
	Endpoint string
	// Token is asked for every request, so that a rotated one is used at once.
	Token     func() (string, error)
	Transport http.RoundTripper
	UserAgent string
	// Reserve is the share of the request budget that is left to others.
	Reserve float64
	// Refresh is the time between checks for changes made by others.
	Refresh time.Duration
	// Poll is the usual time between checks on a running action.
	Poll time.Duration
}

// Client is a Hetzner Cloud project.
type Client struct {
	// API is paced and never repeats a request. Write through
	// [Client.Perform], and pass the errors of reads through [ReadError].
	API     *hcloud.Client
	Servers *Inventory
	Catalog *Catalog

	pacer   *pacer
	actions *actions
	lanes   lanes
}

// New makes no request.
func New(config Config) *Client {
	pacer := &pacer{reserve: config.Reserve}
	api := hcloud.NewClient(
		hcloud.WithEndpoint(config.Endpoint),
		hcloud.WithApplication(config.UserAgent, ""),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}),
		hcloud.WithHTTPClient(&http.Client{
			Timeout:   requestTimeout,
			Transport: &transport{next: config.Transport, token: config.Token, pacer: pacer},
			// Following one would repeat a write and show the token to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}),
	)
	actions := newActions(api, config.Poll)
	servers := newInventory(api, actions, config.Refresh)
	return &Client{API: api, Servers: servers, Catalog: &Catalog{api: api, servers: servers}, pacer: pacer, actions: actions}
}

// Budget returns how many requests the project has left, of how many. Both are
// zero until Hetzner has said.
func (c *Client) Budget() (remaining, limit int) { return c.pacer.budget() }

// newLock returns a lock that may be held across requests, because a waiter can give up.
func newLock() *semaphore.Weighted { return semaphore.NewWeighted(1) }

func acquire(ctx context.Context, lock *semaphore.Weighted) error {
	if err := lock.Acquire(ctx, 1); err != nil {
		return ReadError(err, "waiting for another request")
	}
	return nil
}
