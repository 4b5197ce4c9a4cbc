package hetznerclient

import (
	"context"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

const (
	// lockedTries is how often a change is offered to a resource that someone
	// else is changing. By default that takes 30 s.
	lockedTries = 16
	// queuedPolls is how many polls an action sits out while others are queued
	// behind it. The last one's poll then answers for them all.
	queuedPolls = 12
	waitLimit   = 5 * time.Minute
)

// Submit sends one change through the SDK.
type Submit func() (*hcloud.Action, *hcloud.Response, error)

// Perform submits a change when it is the resource's turn, and waits for its
// action. It submits again only if Hetzner said that the resource was busy.
func (c *Client) Perform(ctx context.Context, resource hcloud.ActionResource, doing string, submit Submit) error {
	started, err := c.start(ctx, c.lanes.of(resource), doing, submit)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	if err := c.actions.wait(ctx, started); err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return nil
}

func (c *Client) start(ctx context.Context, l *lane, doing string, submit Submit) (*action, error) {
	l.enter()
	defer l.leave(c.actions)
	if err := acquire(ctx, l.lock); err != nil {
		return nil, err
	}
	defer l.lock.Release(1)
	for try := 1; ; try++ {
		if err := retry.Sleep(ctx, time.Until(l.free)); err != nil {
			return nil, ReadError(err, doing)
		}
		raw, _, err := submit()
		busy := hcloud.IsError(err, hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict)
		if busy && try < lockedTries {
			// The pause doesn't grow, or it would miss the gaps between the retries
			// of a failing cloud controller manager, each of which takes the lock.
			l.free = time.Now().Add(c.actions.interval * 2 / 5)
			continue
		}
		if err != nil {
			return nil, writeError(err, doing)
		}
		return c.track(l, raw), nil
	}
}

// track follows an action that Hetzner has accepted. The caller holds the lane's lock.
func (c *Client) track(l *lane, raw *hcloud.Action) *action {
	expected, known := c.actions.expect(raw.Command)
	running := raw.Status == hcloud.ActionStatusRunning
	over := time.Now().Add(expected)
	if running {
		l.free = over
	}
	if known && l.othersQueued() {
		started := c.actions.follow(raw, Idle, expected*queuedPolls)
		l.putOffPoll(started, over)
		return started
	}
	// An action that is already over is never polled, so it has no poll to share.
	if running {
		l.sharePoll()
	}
	return c.actions.follow(raw, Idle, expected)
}
