package sim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

type recordedTest struct {
	end      func()
	failures []string
}

func (r *recordedTest) Cleanup(end func()) { r.end = end }

func (r *recordedTest) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestOnlyAnEndpointThatTheSimulatorLacksFailsTheTest(t *testing.T) {
	cloud := http.NewServeMux()
	cloud.HandleFunc("/", Unsimulated)
	cloud.HandleFunc("GET /servers/1", http.NotFound)
	test := &recordedTest{}
	wire := NewTestWire(test, cloud)
	wire.Meddle(func(r *http.Request) Mishap {
		switch r.URL.Path {
		case "/behind-a-proxy":
			return Mishap{Status: http.StatusNotImplemented}
		case "/reply-lost":
			return Mishap{Delivered: true, Status: http.StatusBadGateway}
		}
		return Mishap{}
	})
	for _, path := range []string{"/servers/1", "/volumes", "/volumes", "/behind-a-proxy", "/reply-lost"} {
		wire.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, URL+path, http.NoBody))
	}
	test.end()
	want := []string{"the simulator lacks GET /volumes", "the simulator lacks GET /reply-lost"}
	if !slices.Equal(test.failures, want) {
		t.Errorf("got %q, want %q", test.failures, want)
	}
}
