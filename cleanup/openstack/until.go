package openstack

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

var pauses = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Cap: 2 * time.Second, Steps: math.MaxInt}

// until repeats try, ever more slowly, until it is done, it fails, or patience
// runs out. Then the error says what is still so.
func until(ctx context.Context, patience time.Duration, still string, try func() (done bool, err error)) error {
	deadline := time.Now().Add(patience)
	var failure error
	over := func(context.Context) (done bool, _ error) {
		done, failure = try()
		if !done && failure == nil && time.Now().After(deadline) {
			failure = fault.Errorf(fault.TryLater, "%s after %v", still, patience)
		}
		return done || failure != nil, nil
	}
	if err := pauses.DelayFunc().Until(ctx, true, true, over); err != nil {
		return fault.Errorf(fault.OutcomeUnknown, "%s: %w", still, err)
	}
	return failure
}
