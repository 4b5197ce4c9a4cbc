package ccm

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func (s *scene) routeOf(server sim.Server) sim.Route {
	return sim.Route{Destination: s.node(server).PodCIDRs[0], Gateway: server.IP}
}

func (s *scene) hasRoute(route sim.Route, want bool) error {
	if slices.Contains(s.Routes(), route) != want {
		return fmt.Errorf("the route %v exists: %v, want %v", route, !want, want)
	}
	return nil
}

func (s *scene) awaitRoutes(servers ...sim.Server) {
	s.t.Helper()
	for _, server := range servers {
		route := s.routeOf(server)
		s.await(func() error { return s.hasRoute(route, true) })
	}
}

// watchInheritance reports whether the route was there when tidyscale ordered a server.
func (s *scene) watchInheritance(route sim.Route) *atomic.Bool {
	var inherited atomic.Bool
	s.wire.Meddle(func(r *http.Request) sim.Mishap {
		if r.Method == http.MethodPost && r.URL.Path == "/servers" && slices.Contains(s.Routes(), route) {
			inherited.Store(true)
		}
		return sim.Mishap{}
	})
	return &inherited
}

// https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/231
func TestWithoutCleanupANewServerInheritsAnOldRoute(t *testing.T) {
	replaceAServer(t, cleanupOff, true)
}

func TestAnOldRouteIsGoneBeforeANewServerGetsItsAddress(t *testing.T) {
	replaceAServer(t, defaults, false)
}

func replaceAServer(t *testing.T, settings config.Shared, wantInherited bool) {
	scenario(t, setup{cloud: "hetzner", ccm: ccmSettings{clusterCIDR: wrongClusterCIDR}}, func(t *testing.T, s *scene) {
		s.awaitRoutes(s.Servers()...)
		s.startTidyscale(settings)
		victim := s.Servers()[2]
		old := s.routeOf(victim)
		inherited := s.watchInheritance(old)

		s.shrink(victim)
		heir := s.grow(1)[0]
		if heir.IP != victim.IP {
			t.Fatalf("the new server has the address %s, and not %s", heir.IP, victim.IP)
		}
		if inherited.Load() != wantInherited {
			t.Errorf("the new server inherited the old route: %v", inherited.Load())
		}
		s.awaitRoutes(heir)
		s.stays(s.either(time.Hour, 12*time.Second), func() error { return s.hasRoute(old, wantInherited) })
		for _, server := range s.Servers() {
			check(t, s.hasRoute(s.routeOf(server), true))
		}
	})
}

func TestARouteThatTheCCMPutsBackIsNotInherited(t *testing.T) {
	putARouteBack(t, func(s *scene, victim sim.Server) {
		s.deleteNode(victim.Name)
		s.scaleUp(1)
	})
}

func TestAScaleUpWaitsForTheNodeWhoseRouteWasPutBack(t *testing.T) {
	putARouteBack(t, func(s *scene, victim sim.Server) {
		s.scaleUp(1)
		s.awaitEvent(event.ScaleUpAccepted)
		time.Sleep(5 * time.Second)
		s.deleteNode(victim.Name)
	})
}

// putARouteBack calls replace once the CCM has undone the removal of a route.
func putARouteBack(t *testing.T, replace func(s *scene, victim sim.Server)) {
	// With the default of 10 s, it is luck whether the cache still has the deleted server.
	stale := ccmSettings{clusterCIDR: wrongClusterCIDR, options: map[string]string{hcloudCacheMaxAge: "10m", hcloudRoutePeriod: "2s"}}
	scenario(t, setup{cloud: "hetzner", ccm: stale, notReadyAfter: time.Hour}, func(t *testing.T, s *scene) {
		s.awaitRoutes(s.Servers()...)
		s.startTidyscale(defaults)
		victim := s.Servers()[2]
		old := s.routeOf(victim)
		inherited := s.watchInheritance(old)

		s.shrink(victim)
		s.await(func() error {
			if !slices.ContainsFunc(s.events(event.LeftoverRemoved), func(e event.Event) bool { return strings.Contains(e.Message, old.Destination.String()) }) {
				return fmt.Errorf("the route %v has not been removed", old)
			}
			return s.hasRoute(old, true)
		})
		heir := s.awaitNew(1, func() { replace(s, victim) })[0]
		if heir.IP != victim.IP || inherited.Load() {
			t.Errorf("the new server has the address %s, and inherited the route %v: %v", heir.IP, old, inherited.Load())
		}
		s.awaitRoutes(heir)
		check(t, s.hasRoute(old, false))
	})
}

func TestASweepFreesATableWhoseStaleRoutesHaveLiveGateways(t *testing.T) {
	scenario(t, setup{cloud: "hetzner", size: 4, ccm: ccmSettings{clusterCIDR: wrongClusterCIDR}}, func(t *testing.T, s *scene) {
		live := s.Servers()
		s.awaitRoutes(live...)
		const stale = 96
		for i := range stale {
			s.AddRoute(sim.Route{Destination: netip.MustParsePrefix(fmt.Sprintf("10.42.%d.0/24", 100+i)), Gateway: live[i%len(live)].IP})
		}
		unrouted := s.routeOf(s.create())
		s.stays(s.either(10*time.Minute, 15*time.Second), func() error { return s.hasRoute(unrouted, false) })

		began := time.Now()
		report := s.sweep(true)
		t.Logf("the sweep took %v", time.Since(began).Round(time.Second))
		if len(report.Findings) != stale {
			t.Errorf("the sweep found %d routes, want %d", len(report.Findings), stale)
		}
		s.create()
		s.awaitRoutes(s.Servers()...)
		if routes := s.Routes(); len(routes) != len(s.Servers()) {
			t.Errorf("%d servers have the routes %v", len(s.Servers()), routes)
		}
	})
}

func TestALiveNodesMissingRouteIsReported(t *testing.T) {
	scenario(t, setup{cloud: "hetzner"}, func(t *testing.T, s *scene) {
		s.awaitRoutes(s.Servers()...)
		// The CCM may have one more sync queued, and after that has no reason for another.
		time.Sleep(15 * time.Second)
		server := s.Servers()[1]
		s.hetzner().DropRoute(s.routeOf(server))
		s.startTidyscale(defaults)

		began := time.Now()
		told := s.awaitEvent(event.RouteMissing)
		t.Logf("reported after %v: %s", time.Since(began).Round(time.Second), told.Message)
		if !told.Warning || !strings.Contains(told.Message, server.Name) {
			t.Errorf("the Event is %+v", told)
		}
		s.expectFailure(server.Name)

		s.startCCM(ccmSettings{})
		s.awaitRoutes(server)
		s.expectNoFailure()
	})
}
