package openstack

import (
	"context"
	"time"

	"github.com/tidyscale/tidyscale/internal/fault"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// until repeats try, ever more slowly, until it is done, it fails, or patience
// runs out. Then the error says what is still so.
func until(ctx context.Context, patience time.Duration, still string, try func() (done bool, err error)) error {
	deadline := time.Now().Add(patience)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if done, err := try(); done || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return fault.Errorf(fault.TryLater, "%s after %v", still, patience)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fault.Errorf(fault.OutcomeUnknown, "%s: %w", still, ctx.Err())
		}
	}
}
