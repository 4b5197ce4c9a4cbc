package reliability

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/sim"
)

var (
	errRefused = errors.New("the journal's store is down")
	errLost    = errors.New("the reply of the journal's store was lost")
)

// weather is everything that goes wrong between tidyscale and the outside: it
// is both the journal's store and the wire to the cloud.
type weather struct {
	*journal.Memory
	wire  *sim.Wire
	world sim.World

	mu sync.Mutex
	// writes counts those to the journal and the cloud since the crash was set.
	writes  int
	crash   crash
	dead    bool
	storm   storm
	until   time.Time
	stormy  time.Duration
	dice    *rand.Rand
	routed  map[sim.Route]time.Time
	replies map[string]reply
}

// crash is the write at which the process dies: just before it, or just after
// if late. If it survives, only that write or its reply is lost.
type crash struct {
	write          int
	late, survives bool
}

func (c crash) String() string {
	return fmt.Sprintf("%s %s write %d", map[bool]string{false: "crash", true: "fault"}[c.survives], map[bool]string{false: "before", true: "after"}[c.late], c.write)
}

// storm is a kind of fault and the share of requests that it hits.
type storm struct {
	Kind    string
	Percent int
	Seed    uint64
}

var stormKinds = []string{"429", "500", "502 after", "504 after", "reset", "reset after", "401", "stale", "journal down", "journal lost"}

type reply struct {
	at time.Time
	*httptest.ResponseRecorder
}

func newWeather(world sim.World) *weather {
	w := &weather{Memory: journal.NewMemory(), world: world, replies: map[string]reply{}, routed: map[sim.Route]time.Time{}}
	w.wire = sim.NewWire(w)
	w.wire.SetLatency(50 * time.Millisecond)
	w.wire.Meddle(w.meddle)
	return w
}

func (w *weather) brew(s storm, lasting time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.storm, w.until, w.dice = s, time.Now().Add(lasting), rand.New(rand.NewPCG(s.Seed, 0))
	w.stormy += lasting
}

// stormTime returns how long all storms were to last.
func (w *weather) stormTime() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stormy
}

// arrange counts writes from now. The zero crash never comes.
func (w *weather) arrange(c crash) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes, w.crash = 0, c
}

func (w *weather) writesSoFar() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writes
}

func (w *weather) crashed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dead
}

func (w *weather) revive() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dead = false
}

// fate decides whether a request is delivered and whether it is answered, or
// else names the storm that hits it.
func (w *weather) fate(write bool) (delivered, answered bool, kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dead {
		return false, false, ""
	}
	if write {
		if w.writes++; w.writes == w.crash.write {
			w.dead = !w.crash.survives
			return w.crash.late, false, ""
		}
	}
	if time.Now().Before(w.until) && w.dice.IntN(100) < w.storm.Percent {
		return true, true, w.storm.Kind
	}
	return true, true, ""
}

func (w *weather) Write(ctx context.Context, name string, data []byte, version string) (string, error) {
	delivered, answered, kind := w.fate(true)
	if !delivered || kind == "journal down" {
		return "", errRefused
	}
	version, err := w.Memory.Write(ctx, name, data, version)
	if !answered || kind == "journal lost" {
		return "", errLost
	}
	return version, err
}

// changes reports whether a request changes the cloud. Signing in doesn't.
func changes(method, path string) bool {
	return method != http.MethodGet && !strings.Contains(path, "/auth/tokens")
}

func (w *weather) meddle(r *http.Request) sim.Mishap {
	delivered, answered, kind := w.fate(changes(r.Method, r.URL.Path))
	if !answered {
		return sim.Mishap{Delivered: delivered, Reset: true}
	}
	return map[string]sim.Mishap{
		"429":         {Status: http.StatusTooManyRequests},
		"500":         {Status: http.StatusInternalServerError},
		"401":         {Status: http.StatusUnauthorized},
		"502 after":   {Status: http.StatusBadGateway, Delivered: true},
		"504 after":   {Status: http.StatusGatewayTimeout, Delivered: true},
		"reset":       {Reset: true},
		"reset after": {Reset: true, Delivered: true},
	}[kind]
}

// noteRoutes is called just before each change to the route table.
func (w *weather) noteRoutes() {
	routes := w.world.Routes()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, route := range routes {
		w.routed[route] = time.Now()
	}
}

// lastRouted returns the last time that a route was in the table at a change.
func (w *weather) lastRouted(route sim.Route) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.routed[route]
}

// ServeHTTP answers a read, in a "stale" storm, as a replica that lags by up
// to two seconds would.
func (w *weather) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	lagging := r.Method == http.MethodGet && w.storm.Kind == "stale" && time.Now().Before(w.until)
	old, known := w.replies[r.RequestURI]
	w.mu.Unlock()
	if strings.Contains(r.URL.Path, "route") && r.Method != http.MethodGet {
		w.noteRoutes()
	}
	if !lagging {
		w.world.ServeHTTP(out, r)
		return
	}
	// A refused token is about the request, and not a state that a replica lags on.
	if !known || time.Since(old.at) > 2*time.Second || old.Code == http.StatusUnauthorized {
		old = reply{time.Now(), httptest.NewRecorder()}
		w.world.ServeHTTP(old, r)
		w.mu.Lock()
		w.replies[r.RequestURI] = old
		w.mu.Unlock()
	}
	maps.Copy(out.Header(), old.Header())
	out.WriteHeader(old.Code)
	_, _ = out.Write(old.Body.Bytes())
}
