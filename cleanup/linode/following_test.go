package linode_test

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func onEachReach(t *testing.T, test func(*testing.T, linodesim.Options)) {
	for name, reach := range map[string]linodesim.Reach{"private": linodesim.ByPrivateIP, "vpc": linodesim.ByVPC, "ipv6": linodesim.ByIPv6} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, linodesim.Options{Reach: reach}) })
		})
	}
}

// join registers a Node under a controller manager that never updates a NodeBalancer.
func join(r *rig.Rig, server sim.Server) {
	r.Cluster.Add(machine.Node{
		Name: server.Name, ProviderID: server.ProviderID, Ready: true, Created: time.Now(),
		InternalIPs: []netip.Addr{server.IP}, Annotations: server.Annotations,
	})
}

func isBackend(world *linodesim.World, server sim.Server) bool {
	return slices.ContainsFunc(world.Backends(), func(b sim.Backend) bool { return b.Reaches(server) })
}

// https://github.com/linode/linode-cloud-controller-manager/issues/17
func TestANodeBalancerFollowsNodesThatGoComeAndComeBack(t *testing.T) {
	for _, mode := range []cleanup.Mode{cleanup.Off, cleanup.Enforce} {
		t.Run(string(mode), func(t *testing.T) {
			onEachReach(t, func(t *testing.T, options linodesim.Options) {
				world := linodesim.NewWorldWith(sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 99, Size: 65}, {Name: "b", Min: 1, Max: 99, Size: 65}}}, options)
				r := rig.Prepare(t, rig.Options{
					World: world, NoMirror: true, Tick: 10 * time.Second,
					Guard:  guard.Settings{Mode: mode},
					Policy: cleanup.Policy{Modes: map[string]cleanup.Mode{cleanup.BackendsHook: mode}},
				})
				servers := world.Servers()
				for _, server := range servers {
					join(r, server)
					world.AddBackend(server)
				}
				before, victim, sleeper := world.Nodes(web), servers[120], servers[7]
				r.Start()

				// The new node comes first, or it would inherit the victim's address.
				r.Increase("a", 1)
				r.Settle()
				added := world.Servers()[130]
				join(r, added)

				r.Delete("b", victim)
				r.Settle()
				r.Cluster.Remove(victim.Name)

				world.SetPower(sleeper.ID, false)
				r.Cluster.Remove(sleeper.Name)
				world.DropBackend(sleeper)
				time.Sleep(30 * time.Minute)
				world.SetPower(sleeper.ID, true)
				join(r, sleeper)
				time.Sleep(10 * time.Minute)

				healed := mode == cleanup.Enforce
				equal(t, []bool{!isBackend(world, victim), isBackend(world, added), isBackend(world, sleeper)}, []bool{healed, healed, healed})
				if healed {
					untouched := slices.Concat(before[:7], before[8:120], before[121:])
					equal(t, len(world.Nodes(web)), 130)
					equal(t, world.Nodes(web)[:128], untouched)
				}
			})
		})
	}
}

// selfManaged returns a cluster of plain Linodes, and tidyscale with no groups.
func selfManaged(t *testing.T, options linodesim.Options, settings sweep.Settings) (*linodesim.World, *rig.Rig) {
	world := linodesim.NewWorldWith(sim.Layout{}, options)
	for range 6 {
		world.AddLinode(linodesim.Linode{VPC: map[linodesim.Reach]int{linodesim.ByVPC: linodesim.VPC}[options.Reach]})
	}
	return world, rig.Prepare(t, rig.Options{World: world, Sweep: settings, Tick: 10 * time.Second})
}

func TestASelfManagedClusterIsCleanedAfterAnotherToolDeletesANode(t *testing.T) {
	onEachReach(t, func(t *testing.T, options linodesim.Options) {
		world, r := selfManaged(t, options, sweep.Settings{Mode: cleanup.Off})
		r.Start()
		time.Sleep(5 * time.Minute)
		before := world.Nodes(web)
		world.Destroy(world.Servers()[0].ID)
		r.Until("a removal", func() bool { return len(r.Events(event.LeftoverRemoved)) > 0 })
		r.SettleFully()
		equal(t, world.Nodes(web), before[1:])
	})
}

func TestASweepRemovesOnlyTheClustersOwnDeadBackends(t *testing.T) {
	onEachReach(t, func(t *testing.T, options linodesim.Options) {
		world, r := selfManaged(t, options, sweep.Settings{Mode: cleanup.Enforce, Interval: 10 * time.Minute})
		dead, before := world.Servers()[0], world.Nodes(web)
		world.AddBalancer(linodesim.Balancer{Service: "of-another-cluster"})
		world.Attach("of-another-cluster", netip.MustParseAddr("192.168.128.2"), dead.Name)
		world.Destroy(dead.ID)
		r.Mirror.Sync()
		r.Start()
		time.Sleep(time.Hour)
		equal(t, world.Nodes(web), before[1:])
		equal(t, len(world.Nodes("of-another-cluster")), 1)
	})
}
