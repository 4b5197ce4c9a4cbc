package conformance

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const (
	// The tests change the group named subject. The bystander's machines must
	// never be touched.
	subject, bystander = "workers", "others"

	tick     = 10 * time.Second
	patience = 20 * time.Minute
)

var usual = sim.Layout{Groups: []sim.Group{{Name: subject, Min: 1, Max: 9, Size: 3}, {Name: bystander, Min: 1, Max: 9, Size: 1}}}

// mishaps are the ways in which a request fails without the cloud's having
// said anything.
var mishaps = map[string]sim.Mishap{
	"a gateway's 504":     {Status: http.StatusGatewayTimeout},
	"a broken connection": {Reset: true},
}

// stage is one world and an account that is open on it.
type stage struct {
	*testing.T
	world   sim.World
	wire    *sim.Wire
	account *cloudprovider.Account
	// before is how much history the world started with.
	before int
}

// onEach runs a test on every cloud of a suite, in simulated time.
func onEach(t *testing.T, in suite, layout sim.Layout, test func(*stage)) {
	t.Helper()
	for _, cloud := range clouds {
		if cloud.suites&in == 0 {
			continue
		}
		t.Run(cloud.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				world := cloud.world(layout)
				s := &stage{T: t, world: world, wire: sim.NewTestWire(t, world), before: len(world.History())}
				s.restart()
				test(s)
			})
		})
	}
}

// restart opens the account anew, so that it remembers nothing.
func (s *stage) restart() { s.openWith(func(secret string) string { return secret }) }

func (s *stage) openWith(change func(secret string) string) {
	s.Helper()
	settings, env := s.world.Settings(sim.URL)
	s.must(settings.Validate())
	opened, err := settings.Open(cloudprovider.Env{
		Getenv:    func(name string) string { return change(env[name]) },
		Log:       slog.New(slog.DiscardHandler),
		Transport: func(http.RoundTripper) http.RoundTripper { return s.wire },
		UserAgent: "conformance",
	})
	s.must(err)
	s.account = opened
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// same compares two lists in any order.
func (s *stage) same(what string, got, want []string) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *stage) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(tick) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

func (s *stage) servers(group string) []sim.Server {
	return slices.DeleteFunc(s.world.Servers(), func(server sim.Server) bool { return server.Group != group })
}

func (s *stage) exists(id string) bool { return slices.Contains(ids(s.world.Servers()), id) }

// destroy deletes a machine from outside and waits until it is gone.
func (s *stage) destroy(server sim.Server) {
	s.world.Destroy(server.ID)
	s.eventually("the machine to go", func() bool { return !s.exists(server.ID) })
}

// happened checks every creation and deletion since the start, after time for
// any that is still on its way.
func (s *stage) happened(creations int, deleted ...string) {
	s.Helper()
	time.Sleep(patience)
	var made, gone []string
	for _, change := range s.world.History()[s.before:] {
		if change.Deleted {
			gone = append(gone, change.Server.ID)
		} else {
			made = append(made, change.Server.ID)
		}
	}
	if len(made) != creations {
		s.Errorf("created machines %v, want %d", made, creations)
	}
	s.same("deleted machines", gone, deleted)
}

// isWrite leaves out logging in, which changes nothing.
func isWrite(method, path string) bool {
	return method != http.MethodGet && method != http.MethodHead && !strings.Contains(path, "/auth/")
}

func (s *stage) writes() int {
	return len(slices.DeleteFunc(s.wire.Requests(), func(r sim.Request) bool { return !isWrite(r.Method, r.Path) }))
}

// spoilNextWrite lets a mishap befall the next write alone.
func (s *stage) spoilNextWrite(mishap sim.Mishap) {
	s.wire.Meddle(func(r *http.Request) (befalls sim.Mishap) {
		if isWrite(r.Method, r.URL.Path) {
			befalls, mishap = mishap, sim.Mishap{}
		}
		return befalls
	})
}

// spoilEachRead runs read on a fresh account, once for each of its requests
// and each mishap. That request fails, and so does any repeat of it.
func (s *stage) spoilEachRead(read func()) {
	defer s.wire.Meddle(nil)
	// A proxy with a wrong rule answers 404, which says nothing about the cloud.
	for _, mishap := range []sim.Mishap{{Status: http.StatusBadGateway}, {Status: http.StatusNotFound}, {Reset: true}} {
		for n, reached := 1, true; reached; n++ {
			seen, spoilt := 0, ""
			s.restart()
			s.wire.Meddle(func(r *http.Request) sim.Mishap {
				seen++
				if seen == n {
					spoilt = r.URL.String()
					s.Logf("spoiling %s %s with %+v", r.Method, spoilt, mishap)
				}
				if r.URL.String() == spoilt {
					return mishap
				}
				return sim.Mishap{}
			})
			read()
			reached = spoilt != ""
			if s.Failed() {
				s.FailNow()
			}
			time.Sleep(time.Minute)
		}
	}
}

func ids(servers []sim.Server) []string {
	return each(servers, func(server sim.Server) string { return server.ID })
}

func each[T, U any](list []T, of func(T) U) []U {
	results := make([]U, len(list))
	for i, entry := range list {
		results[i] = of(entry)
	}
	return results
}
