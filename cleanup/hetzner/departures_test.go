package hetzner_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

var podRange = []netip.Prefix{cluster.PodRange}

// offAndOn runs a test with a feature off, to show the damage, and then on.
func offAndOn(t *testing.T, test func(t *testing.T, mode cleanup.Mode, on bool)) {
	for _, mode := range []cleanup.Mode{cleanup.Off, cleanup.Enforce} {
		t.Run(string(mode), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, mode, mode == cleanup.Enforce) })
		})
	}
}

func count(r *rig.Rig, method, part string) (n int) {
	for _, request := range r.Wire.Requests() {
		if request.Method == method && strings.Contains(request.Path, part) {
			n++
		}
	}
	return n
}

func isTarget(world *hetznersim.World, s sim.Server) bool {
	return slices.ContainsFunc(world.Backends(), func(b sim.Backend) bool { return b.Reaches(s) })
}

// https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/231
func TestAnOldRouteIsGoneBeforeItsAddressIsReused(t *testing.T) {
	offAndOn(t, func(t *testing.T, mode cleanup.Mode, on bool) {
		world := newWorld(3)
		world.SetDuration("delete_route", 40*time.Second)
		victim := world.Servers()[2]
		old, fresh := route("10.42.5.0/24", "10.0.0.4"), route("10.42.6.0/24", "10.0.0.4")
		r := rig.New(t, rig.Options{
			World: world, Policy: cleanup.Policy{Modes: map[string]cleanup.Mode{cleanup.RoutesHook: mode}},
			Kubelet: func(s sim.Server, node *machine.Node) bool {
				if s.ID == victim.ID {
					node.PodCIDRs = []netip.Prefix{old.Destination}
				} else if s.IP == victim.IP {
					node.PodCIDRs = []netip.Prefix{fresh.Destination}
				}
				return true
			},
		})
		r.Delete("pool", victim)
		r.Until("the server to go", func() bool { return len(world.Servers()) == 2 })
		r.Increase("pool", 1)
		r.Until("the new server", func() bool { return len(world.Servers()) == 3 })
		if inherited := slices.Contains(world.Routes(), old); inherited == on {
			t.Errorf("the new server inherits the old route: %v", inherited)
		}
		r.SettleFully()
		if routes := world.Routes(); !slices.Contains(routes, fresh) || slices.Contains(routes, old) == on {
			t.Errorf("the routes are %v", routes)
		}
	})
}

// https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/505
func TestATargetLeavesBeforeItsServer(t *testing.T) {
	offAndOn(t, func(t *testing.T, mode cleanup.Mode, on bool) {
		world := newWorld(3)
		r := rig.New(t, rig.Options{World: world, Policy: cleanup.Policy{Modes: map[string]cleanup.Mode{cleanup.BackendsHook: mode}}})
		servers := world.Servers()
		r.Delete("pool", servers[1])
		r.SettleFully()
		if isTarget(world, servers[1]) == on || !isTarget(world, servers[0]) || !isTarget(world, servers[2]) || len(world.Servers()) != 2 {
			t.Errorf("the targets are %v, and the servers %v", world.Backends(), world.Servers())
		}
	})
}

// The cloud controller manager stops at the first target that it can't remove,
// so it never adds the new nodes.
func TestStuckTargetsAreReportedOnceAndNewNodesStillServe(t *testing.T) {
	offAndOn(t, func(t *testing.T, mode cleanup.Mode, on bool) {
		world := newWorld(8)
		r := rig.New(t, rig.Options{World: world, NoMirror: true, Guard: guard.Settings{Mode: mode}, Sweep: sweep.Settings{Mode: mode}})
		r.Mirror.Sync()
		time.Sleep(time.Minute)
		for _, s := range world.Servers() {
			world.Grow("pool")
			world.Destroy(s.ID)
		}
		r.Mirror.Sync()
		for _, s := range world.Servers() {
			world.DropBackend(s)
		}
		time.Sleep(3 * time.Hour)
		for _, s := range world.Servers() {
			if isTarget(world, s) != on {
				t.Errorf("%s is a target: %v", s.Name, !on)
			}
		}
		if told, tried := len(r.Events(event.LeftoverStuck)), count(r, http.MethodPost, "remove_target"); told != 8 || tried != 8 {
			t.Errorf("8 stuck targets were reported %d times and tried %d times", told, tried)
		}
	})
}

func sweepOnce(t *testing.T, r *rig.Rig, mode cleanup.Mode) sweep.Report {
	t.Helper()
	ignore := func(event.Event) {}
	report, err := sweep.New(sweep.Config{
		Cloud: r.Account.Cloud, Cluster: r.Cluster, PodCIDRs: podRange, Remover: cleanup.NewRemover("hetzner", ignore), Events: ignore,
	}).Once(t.Context(), mode, sweep.CommandLimit)
	if err != nil || report.Halted != "" {
		t.Fatal(err, report.Halted)
	}
	return report
}

// quiet runs nothing in the background, so that only the sweep's requests count.
func quiet(t *testing.T, world *hetznersim.World) *rig.Rig {
	r := rig.New(t, rig.Options{World: world, Sweep: sweep.Settings{Mode: cleanup.Off}})
	r.Stop()
	return r
}

// https://github.com/kubernetes/autoscaler/issues/7227
func TestASweepClearsATableFullOfOldRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(3)
		r := quiet(t, world)
		live := world.Routes()
		for i := range 90 {
			world.AddRoute(route(fmt.Sprintf("10.43.%d.0/24", i), fmt.Sprintf("10.0.1.%d", i+1)))
		}
		if found := sweepOnce(t, r, cleanup.Report).Findings; len(found) != 90 || len(world.Routes()) != 93 {
			t.Fatalf("a report lists %d routes and leaves %d", len(found), len(world.Routes()))
		}
		// Polling a removal's action is part of that write.
		reads := func() int { return count(r, http.MethodGet, "/") - count(r, http.MethodGet, "/actions?") }
		before, began := reads(), time.Now()
		sweepOnce(t, r, cleanup.Enforce)
		if !slices.Equal(world.Routes(), live) {
			t.Errorf("the routes are %v, want %v", world.Routes(), live)
		}
		// The sweep renews its evidence once a minute, however many routes go.
		if made, minutes := reads()-before, int(time.Since(began).Minutes()); minutes < 1 || made > 6*(minutes+3) || count(r, http.MethodPost, "/") != 90 {
			t.Errorf("it made %d reads and %d writes in %d minutes", made, count(r, http.MethodPost, "/"), minutes)
		}
	})
}

// https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/425
func TestRoutesThatAreNotToPodsAreNeverRemoved(t *testing.T) {
	offAndOn(t, func(t *testing.T, mode cleanup.Mode, on bool) {
		world := newWorld(3)
		gateway, other := world.Servers()[0], world.Servers()[1]
		world.AddAlias(gateway.ID, netip.MustParseAddr("10.0.9.1"))
		world.AddAlias(other.ID, netip.MustParseAddr("10.0.9.3"))
		dead := route("10.43.1.0/24", "10.0.9.2")
		foreign := []sim.Route{
			route("0.0.0.0/0", "10.0.9.1"), route("192.168.50.0/24", "10.0.9.2"),
			route("172.16.0.0/12", gateway.IP.String()), route("10.43.0.0/24", "10.0.9.3"),
		}
		for _, route := range append(foreign, dead) {
			world.AddRoute(route)
		}
		r := rig.New(t, rig.Options{World: world, Policy: cleanup.Policy{PodCIDRs: podRange}, Sweep: sweep.Settings{Mode: mode}})
		r.Delete("pool", gateway)
		time.Sleep(2 * time.Hour)
		routes := world.Routes()
		if slices.Contains(routes, dead) == on || slices.ContainsFunc(foreign, func(f sim.Route) bool { return !slices.Contains(routes, f) }) {
			t.Errorf("the routes are %v", routes)
		}
	})
}

func TestWithNoNetworkSetOnlyTheServersOwnIsCleaned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(2)
		theirs := []sim.Route{route("10.42.0.0/24", "10.0.0.2"), route("10.42.7.0/24", "10.0.0.77")}
		other := world.AddNetwork("another cluster's", theirs...)
		r := rig.Prepare(t, rig.Options{World: world, Policy: cleanup.Policy{PodCIDRs: podRange}, Sweep: sweep.Settings{Mode: cleanup.Enforce}})
		r.Settings.(*hetzner.Settings).Network = ""
		r.Start()
		r.Delete("pool", world.Servers()[0])
		time.Sleep(2 * time.Hour)
		if ours := world.Routes(); len(ours) != 1 || ours[0].Gateway != world.Servers()[0].IP || !slices.Equal(world.RoutesOf(other), theirs) {
			t.Errorf("our routes are %v, and theirs %v", ours, world.RoutesOf(other))
		}
	})
}

func TestAProtectedServerGetsItsTargetBackAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(1)
		r := rig.New(t, rig.Options{World: world})
		server, before := world.Servers()[0], world.Targets(world.Balancer)
		world.Protect(server.ID)
		r.Delete("pool", server)
		r.SettleFully()
		if got := world.Targets(world.Balancer); !slices.Equal(got, before) || r.Target("pool") != 1 || len(r.Events(event.DeletionFailed)) != 1 {
			t.Errorf("the targets are %v, want %v", got, before)
		}
	})
}
