package sim

import (
	"net/http"
	"slices"
)

// Unsimulated is a simulator's answer to an endpoint that it lacks. A client
// would take a 404 for "already gone", and the test would pass in error.
func Unsimulated(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "not simulated", http.StatusNotImplemented)
}

// Test is what a [Wire] needs of a [testing.TB].
type Test interface {
	Cleanup(func())
	Errorf(format string, args ...any)
}

// NewTestWire is [NewWire] followed by [Wire.FailOnUnsimulated].
func NewTestWire(t Test, cloud http.Handler) *Wire {
	wire := NewWire(cloud)
	wire.FailOnUnsimulated(t)
	return wire
}

// FailOnUnsimulated fails the test at its end if the simulator answered any
// request with a 501. Clients retry or ignore errors, so nothing else might show.
func (w *Wire) FailOnUnsimulated(t Test) {
	t.Cleanup(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, endpoint := range w.unsimulated {
			t.Errorf("the simulator lacks %s", endpoint)
		}
	})
}

// deliver hands a request to the simulator, and notes an endpoint that it lacks.
func (w *Wire) deliver(reply http.ResponseWriter, r *http.Request) {
	endpoint := r.Method + " " + r.URL.Path
	watched := &statusWatcher{ResponseWriter: reply}
	w.cloud.ServeHTTP(watched, r)
	if watched.status != http.StatusNotImplemented {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.unsimulated, endpoint) {
		w.unsimulated = append(w.unsimulated, endpoint)
	}
}

type statusWatcher struct {
	http.ResponseWriter
	status int
}

func (s *statusWatcher) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}
