// Package precondition lets a caller withdraw a write until the moment it is sent.
// Between the decision and the request lie rate limits, queues and busy
// resources, and minutes can pass there.
package precondition

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// ErrWithdrawn is in the error of a write that its precondition stopped.
var ErrWithdrawn = errors.New("not sent, because it is no longer wanted")

type key struct{}

// Unless stops each write under the returned context for which withdrawn
// reports true or fails. Nil lifts an earlier precondition.
func Unless(ctx context.Context, withdrawn func() (bool, error)) context.Context {
	return context.WithValue(ctx, key{}, withdrawn)
}

// Check is a transport's last step before it sends a request. Its error is of
// class TryLater, since nothing was sent.
func Check(r *http.Request) error {
	withdrawn, _ := r.Context().Value(key{}).(func() (bool, error))
	if withdrawn == nil || r.Method == http.MethodGet {
		return nil
	}
	stop, err := withdrawn()
	if stop {
		err = ErrWithdrawn
	}
	return fault.Wrap(fault.TryLater, "", err)
}
