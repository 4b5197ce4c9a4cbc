package kube

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// term is one unbroken spell of leadership.
type term struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	deadline atomic.Pointer[time.Time]
	expiry   *time.Timer
}

type termKey struct{}

func beginTerm(ctx context.Context, deadline time.Time) *term {
	t := &term{}
	t.ctx, t.cancel = context.WithCancelCause(context.WithValue(ctx, termKey{}, t))
	t.deadline.Store(&deadline)
	t.expiry = time.AfterFunc(time.Until(deadline), func() { t.cancel(errExpired) })
	return t
}

func (t *term) extend(deadline time.Time) {
	if t.ctx.Err() == nil {
		t.deadline.Store(&deadline)
		t.expiry.Reset(time.Until(deadline))
	}
}

func (t *term) end(cause error) {
	t.cancel(cause)
	t.expiry.Stop()
}

// Fence refuses requests made on behalf of a term that has run out. When a
// paused process wakes, its workers race the timer that ends their term; the
// clock, read at the last moment, settles that race. Other requests pass.
func Fence(next http.RoundTripper) http.RoundTripper { return fence{next} }

type fence struct{ next http.RoundTripper }

func (f fence) RoundTrip(r *http.Request) (*http.Response, error) {
	t, ok := r.Context().Value(termKey{}).(*term)
	if !ok || time.Now().Before(*t.deadline.Load()) {
		return f.next.RoundTrip(r)
	}
	t.end(errExpired)
	if r.Body != nil {
		_ = r.Body.Close()
	}
	return nil, errExpired
}

// WrappedRoundTripper lets client-go reach the transport beneath.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }
