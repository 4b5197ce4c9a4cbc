package openstack_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/cleanup"
	adapters "github.com/tidyscale/tidyscale/cleanup/openstack"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func address(subnet, ip string) machine.Address {
	return machine.Address{Network: subnet, IP: netip.MustParseAddr(ip)}
}

func TestWhoHoldsAnAddress(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		node := p.host("node", false).Machine
		p.neutron(http.MethodPut, "ports/"+p.portOf(node), "port", object{"allowed_address_pairs": []object{{"ip_address": "10.0.1.1"}, {"ip_address": "10.0.1.0/24"}}})
		unplugged := machine.Address{Network: network.SubnetID, IP: p.net.CreatePort("unplugged").IP}
		want := map[machine.Address]string{
			node.Addresses[0]:                      node.ID,
			address(network.SubnetID, "10.0.0.1"):  "port ",
			address(network.SubnetID, "10.0.1.1"):  "an address pair",
			address(network.SubnetID, "192.0.2.1"): "something outside",
			address("deleted", "10.0.1.2"):         "something outside",
			address("", "10.0.1.2"):                "something outside",
			address(network.SubnetID, "10.0.1.2"):  "",
			unplugged:                              "",
		}
		for a, holder := range want {
			if got := must(p.Machines.Holders(t.Context(), []machine.Address{a}))(t)[a]; !strings.HasPrefix(got, holder) || holder == "" && got != "" {
				t.Errorf("%v is held by %q, want %q", a, got, holder)
			}
		}
		p.net.Share(network.SubnetID)
		if len(must(p.Machines.Holders(t.Context(), []machine.Address{unplugged}))(t)) == 0 {
			t.Error("an address is called vacant on a subnet whose other ports can't be seen")
		}
	})
}

func TestAnUnpluggedPortIsAVirtualIPIfAServerMayTakeIt(t *testing.T) {
	for name, permit := range map[string]object{
		"a wide pair":      {"allowed_address_pairs": []object{{"ip_address": "10.0.0.0/24"}}},
		"no port security": {"port_security_enabled": false},
	} {
		inProject(t, func(t *testing.T, p *project) {
			virtual := machine.Address{Network: network.SubnetID, IP: p.net.CreatePort("vip").IP}
			permit["network_id"] = network.NetworkID
			p.net.Attach(p.neutron(http.MethodPost, "ports", "port", permit), "keepalived")
			holders := must(p.Machines.Holders(t.Context(), []machine.Address{virtual, address(network.SubnetID, "10.0.0.99")}))(t)
			if len(holders) != 1 || holders[virtual] == "" {
				t.Errorf("%s: got %v", name, holders)
			}
		})
	}
}

func TestAServerOfAnUnreachableCellStillExists(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		var ids []string
		for i := range 25 {
			ids = append(ids, p.host(fmt.Sprint("node-", i), false).Machine.ID)
		}
		p.sim.SetFaults(openstacksim.Faults{CellDown: true})
		described := must(p.Machines.Describe(t.Context(), ids))(t)
		if len(described) != len(ids) || slices.ContainsFunc(described, func(m machine.Machine) bool { return len(m.Addresses) != 1 }) {
			t.Errorf("described %v", described)
		}
		if must(p.Machines.Gone(t.Context(), ids[0]))(t) {
			t.Error("it is called gone")
		}
	})
}

func TestAnUnknownRouterIsAWrongSetting(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		_, err := adapters.New(p.client, adapters.Options{Routers: []string{"../ports"}}).Router.Tables(t.Context())
		if !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "router-id") {
			t.Errorf("got %v", err)
		}
	})
}

// pairSurvey has a departed Node with 10.100.1.0/24, and a live one whose port
// has the given address pairs.
func (p *project) pairSurvey(pairs ...string) (survey cleanup.Survey, livePort string) {
	departed, live := p.host("departed", false), p.host("live", false)
	departed.Node.PodCIDRs, live.Node.PodCIDRs = prefixes("10.100.1.0/24"), prefixes("10.100.2.0/24")
	p.sim.Destroy(departed.Machine.ID)
	livePort = p.portOf(live.Machine)
	p.setPairs(livePort, pairs...)
	return cleanup.Survey{
		Step: cleanup.After, Live: machine.NewNodes([]*machine.Node{live.Node}),
		Departures: []cleanup.Departure{{Machine: departed.Machine, Node: departed.Node}},
	}, livePort
}

func (p *project) setPairs(port string, ips ...string) {
	var pairs []object
	for _, ip := range ips {
		pairs = append(pairs, object{"ip_address": ip})
	}
	p.neutron(http.MethodPut, "ports/"+port, "port", object{"allowed_address_pairs": pairs})
}

func (p *project) orphanedPairs(survey cleanup.Survey) (ips []string) {
	for _, leftover := range must(p.Hooks[0].Find(p.t.Context(), survey))(p.t) {
		ips = append(ips, leftover.Detail["ip"])
	}
	return ips
}

func TestWhichAddressPairsGo(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*cleanup.Survey)
		want   []string
	}{
		"those inside the pod CIDR":    {func(*cleanup.Survey) {}, []string{"10.100.1.0/24", "10.100.1.200"}},
		"none before the machine goes": {func(s *cleanup.Survey) { s.Step = cleanup.Before }, nil},
		"none without Kubernetes":      {func(s *cleanup.Survey) { s.Live = nil }, nil},
		"none if it never joined":      {func(s *cleanup.Survey) { s.Departures[0].Node = nil }, nil},
		"none that a Node now has":     {func(s *cleanup.Survey) { s.Live.All()[0].PodCIDRs = prefixes("10.100.1.0/25") }, []string{"10.100.1.200"}},
		"none of a Node with no CIDR":  {func(s *cleanup.Survey) { s.Live.All()[0].PodCIDRs = nil }, nil},
		"never the whole pod range":    {func(s *cleanup.Survey) { s.PodCIDRs = prefixes("10.100.1.0/24") }, []string{"10.100.1.200"}},
	} {
		inProject(t, func(t *testing.T, p *project) {
			survey, _ := p.pairSurvey("10.100.0.0/16", "0.0.0.0/0", "10.100.1.0/24", "10.100.1.200", "10.100.3.0/24", "fd00::/64")
			tc.change(&survey)
			if got := p.orphanedPairs(survey); !slices.Equal(got, tc.want) {
				t.Errorf("%s: got %v, want %v", name, got, tc.want)
			}
		})
	}
}

func TestAPairGoesOnlyWhileItsRangeIsFree(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		survey, _ := p.pairSurvey("10.100.1.0/24")
		if found := must(p.Hooks[0].Find(t.Context(), survey))(t); found[0].Freed.String() != "10.100.1.0/24" {
			t.Errorf("found %+v", found)
		}
	})
}

func TestAPairIsRemovedDespiteOtherWriters(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		survey, port := p.pairSurvey("10.100.1.0/24", "10.100.1.5")
		leftover := must(p.Hooks[0].Find(t.Context(), survey))(t)[0]
		p.net.LosePortUpdates(1000)
		if err := p.Hooks[0].Remove(t.Context(), leftover); !fault.Is(err, fault.TryLater) {
			t.Errorf("with every write lost: got %v", err)
		}

		p.net.LosePortUpdates(0)
		raced := false
		p.wire.Meddle(func(*http.Request) sim.Mishap {
			if raced {
				return sim.Mishap{}
			}
			raced = true
			return sim.Mishap{Then: func() {
				p.setPairs(port, "10.100.1.0/24", "10.100.1.5", "10.100.1.6")
				p.net.LosePortUpdates(2)
			}}
		})
		if err := p.Hooks[0].Remove(t.Context(), leftover); err != nil {
			t.Fatal(err)
		}
		if got := p.orphanedPairs(survey); !slices.Equal(got, []string{"10.100.1.5", "10.100.1.6"}) {
			t.Errorf("the port is left with %v", got)
		}

		p.net.DeletePort(port)
		if err := p.Hooks[0].Remove(t.Context(), leftover); err != nil {
			t.Errorf("with the port gone: got %v", err)
		}
	})
}
