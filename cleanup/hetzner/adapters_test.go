package hetzner_test

import (
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func newWorld(size int) *hetznersim.World {
	return hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "pool", Max: 20, Size: size}}})
}

func open(t *testing.T, world *hetznersim.World, edit func(*hetzner.Settings)) (cleanup.Cloud, *sim.Wire) {
	t.Helper()
	wire := sim.NewTestWire(t, world)
	opened, err := world.Open(wire, edit)
	if err != nil {
		t.Fatal(err)
	}
	return opened.Cloud, wire
}

func route(destination, gateway string) sim.Route {
	return sim.Route{Destination: netip.MustParsePrefix(destination), Gateway: netip.MustParseAddr(gateway)}
}

func address(ip string) machine.Address {
	return machine.Address{Network: strconv.Itoa(hetznersim.NetworkID), IP: netip.MustParseAddr(ip)}
}

func TestHoldersKnowsOfChangesMadeAMomentAgo(t *testing.T) {
	for _, size := range []int{5, 300} {
		world := newWorld(size)
		world.AddVSwitch(netip.MustParsePrefix("10.2.0.0/24"))
		cloud, wire := open(t, world, nil)
		if _, err := cloud.Machines.List(t.Context()); err != nil {
			t.Fatal(err)
		}
		servers := world.Servers()
		world.Destroy(servers[0].ID)
		world.Destroy(servers[1].ID)
		heir := world.AddServer(hetznersim.Spec{})
		world.AddAlias(servers[2].ID, netip.MustParseAddr("10.0.9.9"))
		elsewhere := world.AddNetwork("other")
		world.AddServer(hetznersim.Spec{Network: elsewhere})
		world.AddServer(hetznersim.Spec{Network: elsewhere})

		want := map[machine.Address]string{
			address("10.0.0.1"): "the network's gateway", address("10.0.0.2"): heir.ID, address("10.0.0.4"): servers[2].ID,
			address("10.0.9.9"): servers[2].ID, address("10.0.255.254"): "load balancer web", address("10.2.0.7"): "a vSwitch",
		}
		asked := []machine.Address{address("10.0.0.3"), address("10.0.9.10")}
		for held := range want {
			asked = append(asked, held)
		}
		before := len(wire.Requests())
		got, err := cloud.Machines.Holders(t.Context(), asked)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%d servers: %v\n%s", size, err, diff)
		}
		if cost := len(wire.Requests()) - before; cost > 7 {
			t.Errorf("%d servers: it took %d requests", size, cost)
		}
	}
}

func TestHoldersKnowsTheAddressesOfServersThatAreStillBeingMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(200)
		wire := sim.NewTestWire(t, world)
		opened, err := world.Open(wire, nil)
		if err != nil {
			t.Fatal(err)
		}
		specs, _ := opened.Source.Groups(t.Context())
		var change nodegroups.Change
		for i := range 30 {
			change.Create = append(change.Create, "new"+strconv.Itoa(i))
		}
		if _, err := specs[0].Driver.Observe(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := specs[0].Driver.Apply(t.Context(), change); err != nil {
			t.Fatal(err)
		}
		newest, before := world.Servers()[229], len(wire.Requests())
		asked := address(newest.IP.String())
		got, err := opened.Cloud.Machines.Holders(t.Context(), []machine.Address{asked})
		if cost := len(wire.Requests()) - before; got[asked] != newest.ID || err != nil || cost > 6 {
			t.Errorf("got %v and %v after %d requests", got, err, cost)
		}
	})
}

func TestHoldersFailsIfAnyOfItsReadsDoes(t *testing.T) {
	for _, path := range []string{"/servers", "/networks", "/load_balancers"} {
		cloud, wire := open(t, newWorld(1), nil)
		wire.Meddle(func(r *http.Request) sim.Mishap { return sim.Mishap{Reset: strings.HasPrefix(r.URL.Path, path)} })
		if got, err := cloud.Machines.Holders(t.Context(), []machine.Address{address("10.0.0.9")}); err == nil {
			t.Errorf("without %s it answers %v", path, got)
		}
	}
}

func TestTablesAreTheConfiguredNetworkOrElseAll(t *testing.T) {
	world := newWorld(0)
	world.AddNetwork("other")
	for network, want := range map[string]int{hetznersim.Network: 1, strconv.Itoa(hetznersim.NetworkID): 1, "": 2, "missing": 0} {
		cloud, _ := open(t, world, func(s *hetzner.Settings) { s.Network = network })
		tables, err := cloud.Router.Tables(t.Context())
		if len(tables) != want || fault.Is(err, fault.Permanent) != (want == 0) {
			t.Errorf("network %q: %d tables and %v", network, len(tables), err)
		}
	}
}

func TestARouteThatNowHasAnotherGatewayStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(0)
		live := route("10.42.5.0/24", "10.0.0.5")
		world.AddRoute(live)
		cloud, _ := open(t, world, nil)
		dead := cleanup.Route{Table: address("10.0.0.4").Network, Destination: live.Destination, Gateway: address("10.0.0.4")}
		if err := cloud.Router.RemoveRoute(t.Context(), dead); err != nil || len(world.Routes()) != 1 {
			t.Errorf("got %v, and routes %v", err, world.Routes())
		}
	})
}

func TestRemovingATargetAfterItsServer(t *testing.T) {
	for _, dropped := range []bool{true, false} {
		world := newWorld(1)
		world.DropTargetsWithServers(dropped)
		server := world.Servers()[0]
		world.AddBackend(server)
		cloud, _ := open(t, world, nil)
		backends, err := cloud.Balancers.Backends(t.Context(), []machine.Machine{{ID: server.ID}})
		if err != nil || len(backends) != 1 {
			t.Fatalf("got %v, %v", backends, err)
		}
		world.Destroy(server.ID)
		if err := cloud.Balancers.RemoveBackend(t.Context(), backends[0]); dropped && err != nil || !dropped && !fault.Is(err, fault.Permanent) {
			t.Errorf("Hetzner drops targets: %v; got %v", dropped, err)
		}
	}
}

// The reply to a create shows no address, and the server may have a route
// before its actions are next polled.
func TestDescribeKnowsTheAddressOfAServerThatWasJustMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(0)
		opened, err := world.Open(sim.NewTestWire(t, world), nil)
		if err != nil {
			t.Fatal(err)
		}
		specs, _ := opened.Source.Groups(t.Context())
		if _, err := specs[0].Driver.Observe(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := specs[0].Driver.Apply(t.Context(), nodegroups.Change{Create: []string{"new"}}); err != nil {
			t.Fatal(err)
		}
		server := world.Servers()[0]
		got, err := opened.Cloud.Machines.Describe(t.Context(), []string{server.ID})
		if err != nil || len(got) != 1 || !slices.Contains(got[0].Addresses, address(server.IP.String())) {
			t.Errorf("got %#v and %v, want the address %s", got, err, server.IP)
		}
	})
}

func TestDescribingManyServersThatAnotherToolJustMadeTakesFewRequests(t *testing.T) {
	for _, size := range []int{5, 300} {
		world := newWorld(size)
		cloud, wire := open(t, world, nil)
		if _, err := cloud.Machines.List(t.Context()); err != nil {
			t.Fatal(err)
		}
		var ids []string
		for range 40 {
			ids = append(ids, world.AddServer(hetznersim.Spec{}).ID)
		}
		before := len(wire.Requests())
		got, err := cloud.Machines.Describe(t.Context(), ids)
		if cost := len(wire.Requests()) - before; len(got) != len(ids) || err != nil || cost > 10 {
			t.Errorf("%d servers: got %d and %v after %d requests", size, len(got), err, cost)
		}
	}
}
