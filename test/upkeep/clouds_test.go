package upkeep

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

const workers = "workers"

type cloud struct {
	name      string
	hasRoutes bool
	// sticks is set where a backend can't be removed once its machine is gone.
	sticks bool
	world  func(sim.Layout) sim.World
}

var clouds = []cloud{
	{"hetzner", true, true, func(l sim.Layout) sim.World { return hetznersim.NewWorld(l) }},
	{"openstack", true, false, func(l sim.Layout) sim.World { return openstacksim.NewWorld(l) }},
	{"linode", false, false, func(l sim.Layout) sim.World { return linodesim.NewWorld(l) }},
	{"linode-vpc", false, false, func(l sim.Layout) sim.World {
		return linodesim.NewWorldWith(l, linodesim.Options{Reach: linodesim.ByVPC})
	}},
}

// scene is a cluster of four workers, with the sweep and the guard off and
// tidyscale not yet started.
type scene struct {
	*rig.Rig
	cloud   cloud
	servers []sim.Server
}

// onEachCloud runs test once for each cloud and mode.
func onEachCloud(t *testing.T, modes []cleanup.Mode, test func(*testing.T, *scene, cleanup.Mode), adjust ...func(*rig.Options)) {
	for _, c := range clouds {
		for _, mode := range modes {
			t.Run(c.name+"/"+string(mode), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					options := rig.Options{
						World:  c.world(sim.Layout{Groups: []sim.Group{{Name: workers, Min: 1, Max: 10, Size: 4}}}),
						Policy: cleanup.Policy{PodCIDRs: []netip.Prefix{cluster.PodRange}},
						Sweep:  sweep.Settings{Mode: cleanup.Off},
						Guard:  guard.Settings{Mode: cleanup.Off},
					}
					for _, f := range adjust {
						f(&options)
					}
					r := rig.Prepare(t, options)
					test(t, &scene{Rig: r, cloud: c, servers: r.Servers(workers)}, mode)
				})
			})
		}
	}
}

var (
	everyMode = []cleanup.Mode{cleanup.Off, cleanup.Report, cleanup.Enforce}
	enforcing = []cleanup.Mode{cleanup.Enforce}
)

func (s *scene) routed(server sim.Server) bool {
	return slices.ContainsFunc(s.World.Routes(), func(r sim.Route) bool {
		return r.Gateway == server.IP && cluster.PodRange.Overlaps(r.Destination)
	})
}

func (s *scene) served(server sim.Server) bool {
	return slices.ContainsFunc(s.World.Backends(), func(b sim.Backend) bool { return b.Reaches(server) })
}

// expect checks that each server has both its route and its backend, or neither.
func (s *scene) expect(t *testing.T, wired bool, servers ...sim.Server) {
	t.Helper()
	for _, server := range servers {
		if s.routed(server) != (wired && s.cloud.hasRoutes) || s.served(server) != wired {
			t.Errorf("%s: route %t, backend %t; want %t", server.Name, s.routed(server), s.served(server), wired)
		}
	}
}

// expectCleanedLate checks servers that went before their backends did. A
// backend that sticks must have been reported, once.
func (s *scene) expectCleanedLate(t *testing.T, servers ...sim.Server) {
	t.Helper()
	if !s.cloud.sticks {
		s.expect(t, false, servers...)
	} else if stuck := s.Events(event.LeftoverStuck); len(stuck) != len(servers) || slices.ContainsFunc(servers, s.routed) {
		t.Errorf("%d stuck leftovers, routes %v", len(stuck), s.World.Routes())
	}
}

// writes counts the requests that could change the cloud.
func (s *scene) writes() int {
	return len(slices.DeleteFunc(s.Wire.Requests(), func(r sim.Request) bool {
		return r.Method == http.MethodGet || strings.HasSuffix(r.Path, "/auth/tokens")
	}))
}
