package sweep_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/machine"
)

func address(network, ip string) machine.Address {
	return machine.Address{Network: network, IP: netip.MustParseAddr(ip)}
}

func route(destination string, gateway machine.Address) cleanup.Route {
	return cleanup.Route{Table: audittest.Table, Destination: netip.MustParsePrefix(destination), Gateway: gateway}
}

func shareRouter(s *audittest.State) {
	s.Tables[0].Subnets = append(s.Tables[0].Subnets, netip.MustParsePrefix("10.1.0.0/16"))
}

// addNeighbour is a sign of life in the other subnet, without which the sweep
// would halt before it came to ask whose a route is.
func addNeighbour(s *audittest.State) {
	shareRouter(s)
	s.Machines = append(s.Machines, machine.Machine{ID: "theirs", Addresses: []machine.Address{address("other", "10.1.0.200")}})
}

func TestWhichRoutesGo(t *testing.T) {
	dead, inherited := audittest.Route(9), route("10.42.9.0/24", audittest.Address(2))
	tests := []struct {
		name      string
		route     cleanup.Route
		change    func(*audittest.State)
		configure func(*sweep.Config)
		goes      bool
		note      string
	}{
		{name: "a pod route through a vacant address", route: dead, goes: true},
		// kubernetes/kubernetes#56258
		{name: "a live Node's range through a vacant address", route: route("10.42.1.0/24", audittest.Address(9)), goes: true},
		// hetznercloud/hcloud-cloud-controller-manager#425
		{name: "a default route through an alias", route: route("0.0.0.0/0", audittest.Address(9)), change: func(s *audittest.State) { s.Aliases = append(s.Aliases, audittest.Address(9)) }},
		{name: "another range through a vacant address", route: route("192.168.50.0/24", audittest.Address(9))},
		{name: "a default route when the pod range is everything", route: route("0.0.0.0/0", audittest.Address(9)), configure: func(c *sweep.Config) {
			c.PodCIDRs = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
		}},
		{name: "a range wider than the pod range", route: route("10.42.0.0/15", audittest.Address(9))},
		{name: "a pod route through an alias", route: dead, change: func(s *audittest.State) { s.Aliases = append(s.Aliases, audittest.Address(9)) }},
		{name: "a machine with no Node", route: dead, change: func(s *audittest.State) { s.Join(9); s.DropNode(9) }},
		{name: "a range that no Node has, through a Node", route: inherited, goes: true},
		{name: "the same, through a machine with no Node", route: inherited, change: func(s *audittest.State) { s.DropNode(2) }, note: "another cluster's machine"},
		{name: "the same, through a Node with no pod range", route: inherited, change: func(s *audittest.State) { s.Node(2).PodCIDRs = nil }, note: "not a Node with a pod range"},
		{name: "the same, through a Node whose network plug-in ignores its pod range", route: inherited, note: "may be using them", change: func(s *audittest.State) {
			s.Tables[0].Routes = slices.DeleteFunc(s.Tables[0].Routes, func(r cleanup.Route) bool { return r == audittest.Route(2) })
		}},
		{name: "the same, without Kubernetes", route: inherited, configure: func(c *sweep.Config) { c.Cluster = nil }},
		{name: "the same, when a Node gets the range just before the removal", route: inherited, change: func(s *audittest.State) {
			s.Before = func(s *audittest.State, method string) error {
				if method == "Nodes" && s.Count("Nodes") == 1 {
					s.Join(9)
				}
				return nil
			}
		}},
		{name: "one Node's range through another Node", route: route("10.42.3.0/24", audittest.Address(2))},
		{name: "the whole pod range through a Node", route: route("10.42.0.0/16", audittest.Address(2))},
		{name: "a Node with no machine", route: dead, change: func(s *audittest.State) { s.Join(9); s.DropMachine(9); s.Node(9).Ready = false }},
		{name: "the range of a Node with no address yet", route: route("10.42.1.0/24", audittest.Address(9)), change: func(s *audittest.State) { s.Node(1).InternalIPs = nil }},
		// kubernetes/cloud-provider-openstack#3128
		{name: "another cluster's subnet of a shared router", route: route("10.42.9.0/24", address("other", "10.1.0.9")), change: addNeighbour},
		{name: "our subnet of a shared router", route: dead, change: addNeighbour, goes: true},
		{name: "our subnet's numbers in another network", route: route("10.42.9.0/24", address("other", "10.0.0.9")), change: addNeighbour},
		{name: "the only subnet, where no Node lives", route: route("10.42.9.0/24", address("other", "10.0.0.9")), note: "No Node lives"},
		{name: "one of two tables, without Kubernetes", route: dead, configure: func(c *sweep.Config) { c.Cluster = nil }, note: "several subnets", change: func(s *audittest.State) {
			s.Tables = append(s.Tables, cleanup.RouteTable{ID: "theirs", Subnets: s.Tables[0].Subnets})
		}},
		{name: "a gateway in no subnet", route: route("10.42.9.0/24", address(audittest.Network, "172.16.0.9"))},
		{name: "the only subnet, without Kubernetes", route: dead, configure: func(c *sweep.Config) { c.Cluster = nil }, goes: true, note: "Load balancers are not swept"},
		{name: "a shared router, without Kubernetes", route: dead, change: addNeighbour, configure: func(c *sweep.Config) { c.Cluster = nil }, note: "several subnets"},
		{name: "the only subnet with machines, without Kubernetes", route: dead, change: shareRouter, configure: func(c *sweep.Config) { c.Cluster = nil }, goes: true},
		{name: "a subnet with no machines, without Kubernetes", route: route("10.42.9.0/24", address("other", "10.1.0.9")), change: shareRouter, configure: func(c *sweep.Config) { c.Cluster = nil }},
		{name: "no pod range", route: dead, configure: func(c *sweep.Config) { c.PodCIDRs = nil }, note: "--pod-cidr"},
		{name: "the hook only reports", route: dead, configure: hookMode(cleanup.RoutesHook, cleanup.Report), note: "mode is report"},
		{name: "the hook is off", route: dead, configure: hookMode(cleanup.RoutesHook, cleanup.Off), note: "mode is off"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s, report := sweepAfter(t, func(s *audittest.State) { s.AddRoutes(tt.route) }, tt.change, tt.configure)
			if s.HasRoute(tt.route) == tt.goes || !s.HasRoute(audittest.Route(1)) || !strings.Contains(strings.Join(report.Notes, " "), tt.note) {
				t.Errorf("routes %v, report %+v", s.Tables[0].Routes, report)
			}
		})
	}
}

func TestWhichBackendsGo(t *testing.T) {
	byAddress := cleanup.Backend{Balancer: "web", Pool: "web", Address: audittest.Address(9), Port: audittest.NodePort}
	byMachine := cleanup.Backend{Balancer: "web", Pool: "web", MachineID: audittest.ID(9)}
	share := func(s *audittest.State) {
		s.Services, s.Shares = append(s.Services, audittest.Service("api")), map[string]string{"api": "web"}
	}
	tests := []struct {
		name      string
		backend   cleanup.Backend
		change    func(*audittest.State)
		configure func(*sweep.Config)
		goes      bool
	}{
		{name: "a vacant address", backend: byAddress, goes: true},
		{name: "a machine that is gone", backend: byMachine, goes: true},
		{name: "the same, with its Node not Ready", backend: byMachine, change: func(s *audittest.State) { s.Join(9); s.DropMachine(9); s.Node(9).Ready = false }, goes: true},
		{name: "the same, with its Node Ready", backend: byMachine, change: func(s *audittest.State) { s.Join(9); s.DropMachine(9) }},
		{name: "the same, while cleanup is at it", backend: byMachine, configure: func(c *sweep.Config) { c.Departing = func(id string) bool { return id == audittest.ID(9) } }},
		{name: "a machine with no Node", backend: byMachine, change: func(s *audittest.State) { s.Join(9); s.DropNode(9) }},
		// kubernetes/cloud-provider-openstack#2008
		{name: "an address that a new Node has", backend: byAddress, change: func(s *audittest.State) { s.Join(9) }},
		// kubernetes/cloud-provider-openstack#3102
		{name: "an address in another network", backend: cleanup.Backend{Balancer: "web", Pool: "web", Address: address("other", "10.0.0.9")}},
		{name: "another cluster's load balancer", backend: cleanup.Backend{Balancer: "theirs", Pool: "theirs", Address: audittest.Address(9)}},
		{name: "a Service of another class", backend: byAddress, change: func(s *audittest.State) { s.Services[0].Spec.LoadBalancerClass = new("metallb") }},
		{name: "a Service that opted out", backend: byAddress, change: func(s *audittest.State) { s.Services[0].Annotations[liveness.ModeAnnotation] = "report" }},
		{name: "a pool of two Services", backend: byAddress, change: share, goes: true},
		{name: "the same, when one opted out", backend: byAddress, change: func(s *audittest.State) { share(s); s.Services[1].Annotations[liveness.ModeAnnotation] = "off" }},
		{name: "the hook is off", backend: byAddress, configure: hookMode(cleanup.BackendsHook, cleanup.Off)},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s, report := sweepAfter(t, func(s *audittest.State) { s.Backends = append(s.Backends, tt.backend) }, tt.change, tt.configure)
			if s.HasBackend(tt.backend) == tt.goes || s.Count("RemoveBackend") > 1 {
				t.Errorf("backends %v, report %+v", s.Backends, report)
			}
		})
	}
}

func hookMode(hook string, mode cleanup.Mode) func(*sweep.Config) {
	return func(c *sweep.Config) { c.Modes = map[string]cleanup.Mode{hook: mode} }
}

// sweepAfter enforces once on three members. change and configure may be nil.
func sweepAfter(t *testing.T, plant, change func(*audittest.State), configure func(*sweep.Config)) (s *audittest.State, report sweep.Report) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		w.Edit(plant)
		if change != nil {
			w.Edit(change)
		}
		cfg := config(w)
		if configure != nil {
			configure(&cfg)
		}
		report = enforce(t, cfg)
		if report.Halted != "" {
			t.Errorf("halted: %s", report.Halted)
		}
		s = w.State()
	})
	return s, report
}

// Each route and backend is labelled as it is generated, so the expectation
// shares no logic with the sweep.
func TestNeverLosesAForeignOrLiveRouteOrBackend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := audittest.New(1)
		deadRoutes, deadBackends := map[cleanup.Route]bool{}, map[string]bool{}
		w.Edit(func(s *audittest.State) {
			addNeighbour(s)
			if rapid.Bool().Draw(t, "byMachine") {
				s.NameMachines()
			}
			fates := rapid.SliceOfN(rapid.SampledFrom([]string{"node", "machine", "only node", "alias", "gone", "gone"}), 0, 20).Draw(t, "fates")
			// No Node but the first has a route to its own range.
			s.Node(1).Routed = rapid.Bool().Draw(t, "routeController")
			hasNode := map[int]bool{1: true}
			for n, fate := range fates {
				hasNode[n+2] = fate == "node" || fate == "only node"
			}
			for n, fate := range fates {
				i := n + 2
				populate(s, i, fate)
				theirs := address("other", strings.Replace(audittest.Address(i).IP.String(), "10.0.", "10.1.", 1))
				owner := rapid.IntRange(1, 22).Draw(t, "range")
				pods := audittest.Route(owner).Destination.String()
				routes := []cleanup.Route{route(pods, audittest.Address(i)), route(pods, theirs), route("0.0.0.0/0", audittest.Address(i)), route("10.0.0.0/8", audittest.Address(i)), route("10.43.1.0/24", audittest.Address(i))}
				backends := []cleanup.Backend{s.Backend("web", i), s.Backend("theirs", i), {Balancer: "web", Pool: "web", Address: address("other", audittest.Address(i).IP.String())}}
				inherited := fate == "node" && !hasNode[owner] && s.Node(1).Routed
				deadRoutes[routes[0]] = fate == "gone" || inherited
				deadBackends[backends[0].Key()] = fate == "gone" || fate == "alias" && s.ByMachine
				s.AddRoutes(rapid.SliceOfDistinct(rapid.SampledFrom(routes), rapid.ID).Draw(t, "routes")...)
				// The third has the first's key, unless that names a machine.
				if !s.ByMachine {
					backends[2].Port = 1
				}
				s.Backends = append(s.Backends, rapid.SliceOfDistinct(rapid.SampledFrom(backends), cleanup.Backend.Key).Draw(t, "backends")...)
			}
		})
		before, failAt := w.State(), rapid.IntRange(1, 80).Draw(t, "failAt")
		w.Edit(func(s *audittest.State) {
			s.Before = func(s *audittest.State, _ string) error {
				if len(s.Calls) == failAt {
					return errBroken
				}
				return nil
			}
		})

		rapid.SyncTest(t, func(t *rapid.T) {
			sweeper := sweep.New(config(w))
			_, _ = sweeper.Once(t.Context(), cleanup.Enforce, sweep.CommandLimit) // It may meet the failure.
			w.Edit(func(s *audittest.State) { s.Before = nil })
			if _, err := sweeper.Once(t.Context(), cleanup.Enforce, sweep.CommandLimit); err != nil {
				t.Fatal(err)
			}
		})
		after := w.State()
		if i := slices.IndexFunc(before.Tables[0].Routes, func(r cleanup.Route) bool { return after.HasRoute(r) == deadRoutes[r] }); i >= 0 {
			t.Errorf("%s had the wrong fate; dead: %t", before.Tables[0].Routes[i], deadRoutes[before.Tables[0].Routes[i]])
		}
		if i := slices.IndexFunc(before.Backends, func(b cleanup.Backend) bool { return after.HasBackend(b) == deadBackends[b.Key()] }); i >= 0 {
			t.Errorf("%s had the wrong fate; dead: %t", before.Backends[i], deadBackends[before.Backends[i].Key()])
		}
	})
}

func populate(s *audittest.State, i int, fate string) {
	switch fate {
	case "node":
		s.Join(i)
	case "machine":
		s.Join(i)
		s.DropNode(i)
	case "only node":
		s.Join(i)
		s.DropMachine(i)
	case "alias":
		s.Aliases = append(s.Aliases, audittest.Address(i))
	}
}
