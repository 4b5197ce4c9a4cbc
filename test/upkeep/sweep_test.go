package upkeep

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// leak removes two machines before tidyscale starts.
func (s *scene) leak() (gone, alive []sim.Server) {
	for _, server := range s.servers[:2] {
		s.World.Destroy(server.ID)
	}
	time.Sleep(time.Minute)
	return s.servers[:2], s.servers[2:]
}

func TestSweepsWhatWasLeftBeforeTheStart(t *testing.T) {
	onEachCloud(t, everyMode, func(t *testing.T, s *scene, mode cleanup.Mode) {
		// It leads through an address that is about to be vacant, and not to pods.
		foreign := sim.Route{Destination: netip.MustParsePrefix("192.168.50.0/24"), Gateway: s.servers[0].IP}
		added := s.World.AddRoute(foreign)
		gone, alive := s.leak()
		s.Sweep.Mode = mode
		s.Start()
		time.Sleep(5 * time.Minute)

		if mode == cleanup.Enforce {
			s.expectCleanedLate(t, gone...)
		} else {
			s.expect(t, true, gone...)
		}
		s.expect(t, true, alive...)
		if added != s.cloud.hasRoutes || slices.Contains(s.World.Routes(), foreign) != added {
			t.Errorf("the foreign route: added %t, routes %v", added, s.World.Routes())
		}
		want := 0
		if mode == cleanup.Report {
			want = len(gone)
			if s.cloud.hasRoutes {
				want *= 2
			}
		}
		remaining := s.Engine.Status().Sweeps[0].Last.Remaining("") - len(s.Events(event.LeftoverStuck))
		if reported := len(s.Events(event.LeftoverFound)); remaining != want || reported != want {
			t.Errorf("%d leftovers remain and %d were reported, want %d", remaining, reported, want)
		}
	})
}

func TestTheCommandSweepsRoutesWithoutKubernetes(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		gone, alive := s.leak()
		s.NoKubernetes = true
		s.Start()
		report, err := s.Engine.Sweepers[0].Once(t.Context(), mode, sweep.CommandLimit)
		if err != nil || report.Halted != "" || len(report.Notes) == 0 {
			t.Fatalf("error %v, report %+v", err, report)
		}
		s.expect(t, true, alive...)
		if s.routed(gone[0]) || !s.served(gone[0]) {
			t.Errorf("routes %v, backends %v", s.World.Routes(), s.World.Backends())
		}
	})
}

// Whichever kind of read keeps failing, the sweep must not take the failure for
// an absence.
func TestNoFailingReadMakesALiveMachineLookDead(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		gone, alive := s.leak()
		s.Cluster.Remove(alive[0].Name) // Now only the cloud speaks for it.
		s.dropGroups()
		s.Start()
		time.Sleep(5 * time.Minute)
		sweeper, before := s.Engine.Sweepers[0], len(s.Wire.Requests())
		healthy, err := sweeper.Once(t.Context(), cleanup.Report, sweep.CommandLimit)
		if err != nil || healthy.Remaining(cleanup.BackendsHook) != len(gone) {
			t.Fatalf("error %v, report %+v", err, healthy)
		}
		paths := map[string]bool{}
		for _, r := range s.Wire.Requests()[before:] {
			paths[r.Path] = true
		}

		failed := 0
		for path := range paths {
			s.Wire.Meddle(func(r *http.Request) sim.Mishap {
				if r.Method != http.MethodGet || r.URL.RequestURI() == path {
					return sim.Mishap{Status: http.StatusInternalServerError}
				}
				return sim.Mishap{}
			})
			writes := s.writes()
			report, err := sweeper.Once(t.Context(), mode, 1)
			if err != nil && len(report.Findings) == 0 && s.writes() == writes {
				failed++
			} else if err != nil || len(report.Findings) > len(healthy.Findings) {
				t.Errorf("with %s failing: error %v, report %+v", path, err, report)
			}
		}
		s.expect(t, true, s.servers...)
		if failed == 0 {
			t.Error("no read was seen to fail")
		}
	})
}
