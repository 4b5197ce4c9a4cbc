package admin

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidyscale/tidyscale/internal/daemon/engine"
)

func standby(ready bool) http.Handler {
	return Server{Engine: engine.New(engine.Config{}), Metrics: http.NotFoundHandler(), Ready: func() bool { return ready }}.Handler()
}

func TestOnlyALocalCommandMayIntervene(t *testing.T) {
	// A request that gets through is told that there is no such group or work.
	const reached, refused = http.StatusBadRequest, http.StatusForbidden
	for name, tc := range map[string]struct {
		change func(*http.Request)
		want   int
	}{
		"the status command":      {func(*http.Request) {}, reached},
		"over IPv6":               {func(r *http.Request) { r.RemoteAddr, r.Host = "[::1]:5000", "[::1]:8087" }, reached},
		"by the name localhost":   {func(r *http.Request) { r.Host = "localhost:8087" }, reached},
		"another pod":             {func(r *http.Request) { r.RemoteAddr = "10.42.0.7:5000" }, refused},
		"through a mesh's proxy":  {func(r *http.Request) { r.Header.Set("X-Forwarded-Proto", "http") }, refused},
		"a form on another site":  {func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") }, refused},
		"an older browser's form": {func(r *http.Request) { r.Header.Set("Origin", "https://example.com") }, refused},
		"a name rebound to here":  {func(r *http.Request) { r.Host = "example.com:8087" }, refused},
		"a link or an image":      {func(r *http.Request) { r.Method = http.MethodGet }, http.StatusMethodNotAllowed},
	} {
		for _, path := range []string{"/release?group=a", "/drop?key=a"} {
			request, reply := httptest.NewRequest(http.MethodPost, "http://127.0.0.1:8087"+path, nil), httptest.NewRecorder()
			request.RemoteAddr = "127.0.0.1:5000"
			tc.change(request)
			standby(true).ServeHTTP(reply, request)
			if reply.Code != tc.want {
				t.Errorf("%s, %s: got %d, want %d", name, path, reply.Code, tc.want)
			}
		}
	}
}

func TestAStandbyIsReadyOnceItServes(t *testing.T) {
	for _, tc := range []struct {
		serving bool
		path    string
		want    int
	}{
		{false, "/healthz", http.StatusOK},
		{false, "/readyz", http.StatusServiceUnavailable},
		{true, "/readyz", http.StatusOK},
	} {
		reply := httptest.NewRecorder()
		standby(tc.serving).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, tc.path, nil))
		if reply.Code != tc.want {
			t.Errorf("%+v: got %d", tc, reply.Code)
		}
	}
}
