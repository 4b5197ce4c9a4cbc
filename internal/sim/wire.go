package sim

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// URL is the base URL to give an SDK whose transport is a [Wire]. Nothing
// listens there.
const URL = "http://127.0.0.1:1"

// Wire is the network between an SDK and a simulator: it delays, counts and
// breaks requests. It is a transport that needs no socket, and also a handler.
type Wire struct {
	cloud http.Handler

	mu       sync.Mutex
	latency  time.Duration
	meddle   func(*http.Request) Mishap
	requests []Request
	// unsimulated are the endpoints that the simulator was asked for and lacks.
	unsimulated []string
}

// Mishap is what goes wrong with one request. The zero value is nothing.
type Mishap struct {
	// Delivered lets the cloud act on the request before its reply is lost.
	Delivered bool
	// Status is a proxy's reply in place of the cloud's.
	Status int
	// Reset breaks the connection.
	Reset bool
	// Then runs when the cloud has acted, before any reply.
	Then func()
}

// Request is the record of one request.
type Request struct {
	At           time.Time
	Method, Path string
}

var errReset = errors.New("connection reset by peer")

// NewWire connects to a simulator. Tests use [NewTestWire].
func NewWire(cloud http.Handler) *Wire { return &Wire{cloud: cloud} }

// SetLatency delays every request.
func (w *Wire) SetLatency(latency time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latency = latency
}

// Meddle has decide pick each request's mishap. Calls to it don't overlap, and
// it must not call the Wire. Nil ends the meddling.
func (w *Wire) Meddle(decide func(*http.Request) Mishap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.meddle = decide
}

// Requests returns every request so far.
func (w *Wire) Requests() []Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

// RoundTrip implements [http.RoundTripper].
func (w *Wire) RoundTrip(r *http.Request) (*http.Response, error) {
	inbound := r.Clone(r.Context())
	inbound.Host, inbound.RequestURI = r.URL.Host, r.URL.RequestURI()
	if inbound.Body == nil {
		inbound.Body = http.NoBody
	}
	defer inbound.Body.Close()
	recorder := httptest.NewRecorder()
	if err := w.carry(recorder, inbound); err != nil {
		return nil, err
	}
	reply := recorder.Result()
	reply.Request = r
	return reply, nil
}

func (w *Wire) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	if w.carry(reply, r) != nil {
		panic(http.ErrAbortHandler)
	}
}

func (w *Wire) carry(reply http.ResponseWriter, r *http.Request) error {
	if err := r.Context().Err(); err != nil {
		return err
	}
	latency, mishap := w.record(r)
	if latency > 0 {
		select {
		case <-time.After(latency):
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	switch {
	case mishap.Status == 0 && !mishap.Reset:
		w.deliver(reply, r)
	case mishap.Delivered:
		w.deliver(httptest.NewRecorder(), r)
	}
	if mishap.Then != nil {
		mishap.Then()
	}
	if mishap.Reset {
		return errReset
	}
	if mishap.Status != 0 {
		http.Error(reply, http.StatusText(mishap.Status), mishap.Status)
	}
	return nil
}

func (w *Wire) record(r *http.Request) (time.Duration, Mishap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A copy, or the record would keep the caller's memory alive.
	w.requests = append(w.requests, Request{At: time.Now(), Method: r.Method, Path: strings.Clone(r.URL.RequestURI())})
	if w.meddle == nil {
		return w.latency, Mishap{}
	}
	return w.latency, w.meddle(r)
}
