// Package retry keeps the state of a step that is tried until it works, in a
// form that can be journalled, and waits for the next try.
package retry

import (
	"context"
	"slices"
	"strings"
	"time"
)

// State is the history of a step's failures. The zero value is due at once.
type State struct {
	Tries     int       `json:"tries,omitempty"`
	NextTry   time.Time `json:"nextTry,omitzero"`
	LastError string    `json:"lastError,omitempty"`
}

// Due reports whether the step may be tried.
func (s State) Due(now time.Time) bool { return !now.Before(s.NextTry) }

// Lasting reports whether the step has failed often enough to be worth an
// operator's time. One failure is routine.
func (s State) Lasting() bool { return s.Tries >= 3 }

// After returns the state after one more failure. The wait starts at first
// and doubles up to longest.
func (s State) After(cause string, now time.Time, first, longest time.Duration) State {
	wait := min(first<<min(s.Tries, 16), longest)
	return State{Tries: s.Tries + 1, NextTry: now.Add(wait), LastError: Brief(cause)}
}

// Brief cuts a cloud's message to a length that keeps the journal bounded.
func Brief(message string) string {
	const longest = 400
	if len(message) <= longest {
		return message
	}
	return strings.ToValidUTF8(message[:longest], "") + "…"
}

// Wait returns after d, or earlier when wake delivers. It reports false if ctx
// has ended.
func Wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Sleep returns after d, or with the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 && !Wait(ctx, d, nil) {
		return ctx.Err()
	}
	return nil
}

// Latest returns the last of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
