package cleanup

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// snapshot is a cloud that holds one route and one backend.
type snapshot struct {
	Machines
	Router
	Balancers
	route   Route
	backend Backend
	holder  string
	err     error
}

func (s snapshot) cloud() Cloud { return Cloud{Machines: s, Router: s, Balancers: s} }

func (s snapshot) Tables(context.Context) ([]RouteTable, error) {
	return []RouteTable{{Routes: []Route{s.route}}}, nil
}

func (s snapshot) Backends(context.Context, []machine.Machine) ([]Backend, error) {
	return []Backend{s.backend}, nil
}

func (s snapshot) Holders(_ context.Context, addresses []machine.Address) (map[machine.Address]string, error) {
	return map[machine.Address]string{addresses[0]: s.holder}, s.err
}

func at(network, ip string) machine.Address {
	return machine.Address{Network: network, IP: netip.MustParseAddr(ip)}
}

func ranges(texts ...string) (list []netip.Prefix) {
	for _, text := range texts {
		list = append(list, netip.MustParsePrefix(text))
	}
	return list
}

func node(ip string, podCIDRs ...string) *machine.Nodes {
	return machine.NewNodes([]*machine.Node{{Name: "live", InternalIPs: []netip.Addr{netip.MustParseAddr(ip)}, PodCIDRs: ranges(podCIDRs...)}})
}

var departed = Departure{
	Machine: machine.Machine{ID: "old", Addresses: []machine.Address{at("net", "10.0.0.4")}},
	Node:    &machine.Node{Name: "old", PodCIDRs: ranges("10.42.5.0/24")},
}

func TestWhichRoutesGo(t *testing.T) {
	others := node("10.0.0.9", "10.42.9.0/24")
	for name, tt := range map[string]struct {
		destination string
		gateway     machine.Address
		holder      string
		live        *machine.Nodes
		configured  []netip.Prefix
		seen, goes  bool
	}{
		"its own range":                           {destination: "10.42.5.0/24", live: others, goes: true},
		"a part of it":                            {destination: "10.42.5.64/26", live: others, goes: true},
		"more than it":                            {destination: "10.42.4.0/23", live: others},
		"a configured range, with no Kubernetes":  {destination: "10.44.1.0/24", configured: ranges("10.44.0.0/16"), goes: true},
		"another destination":                     {destination: "192.168.50.0/24", configured: ranges("10.42.0.0/16")},
		"a default route, whatever is configured": {destination: "0.0.0.0/0", configured: ranges("0.0.0.0/0")},
		"another gateway":                         {destination: "10.42.5.0/24", gateway: at("net", "10.0.0.5")},
		"the same IP in another network":          {destination: "10.42.5.0/24", gateway: at("other", "10.0.0.4")},
		"its range has moved to another address":  {destination: "10.42.5.0/24", live: node("10.0.0.9", "10.42.5.0/24"), goes: true},
		"its address has moved to another range":  {destination: "10.42.5.0/24", holder: "new", live: node("10.0.0.4", "10.42.6.0/24"), goes: true},
		"both have moved to one Node":             {destination: "10.42.5.0/24", holder: "new", live: node("10.0.0.4", "10.42.5.0/24")},
		"both, and it reports another address":    {destination: "10.42.5.0/24", holder: "new", live: node("203.0.113.7", "10.42.5.0/24")},
		"the new Node's ranges are unknown":       {destination: "10.42.5.0/24", holder: "new", live: node("10.0.0.4")},
		"reused, with no Kubernetes to ask":       {destination: "10.42.5.0/24", holder: "new", seen: true},
		"reused, and the route may be new":        {destination: "10.44.1.0/24", holder: "new", live: others, configured: ranges("10.44.0.0/16")},
		"reused, and the route is in the journal": {destination: "10.44.1.0/24", holder: "new", live: others, configured: ranges("10.44.0.0/16"), seen: true, goes: true},
	} {
		t.Run(name, func(t *testing.T) {
			route := Route{Destination: netip.MustParsePrefix(tt.destination), Gateway: tt.gateway}
			if route.Gateway == (machine.Address{}) {
				route.Gateway = departed.Machine.Addresses[0]
			}
			d := departed
			if tt.seen {
				d.Seen = []Leftover{RouteLeftover(route)}
			}
			survey := Survey{Step: After, Departures: []Departure{d}, Live: tt.live, PodCIDRs: tt.configured}
			found, err := Routes(snapshot{route: route, holder: tt.holder}.cloud()).Find(t.Context(), survey)
			if err != nil || (len(found) == 1) != tt.goes {
				t.Errorf("found %+v, %v", found, err)
			}
		})
	}
}

func TestARouteThroughAReusedAddressIsWantedByAnyNodeThatGetsItsRange(t *testing.T) {
	route := Route{Destination: departed.Node.PodCIDRs[0], Gateway: departed.Machine.Addresses[0]}
	survey := Survey{Step: After, Departures: []Departure{departed}, Live: node("10.0.0.9", "10.42.9.0/24")}
	heir := &machine.Node{Name: "with no address yet", PodCIDRs: departed.Node.PodCIDRs}
	withHeir := survey
	withHeir.Live = machine.NewNodes([]*machine.Node{heir})
	for holder, wanted := range map[string]bool{"": false, "new": true} {
		hook := Routes(snapshot{route: route, holder: holder}.cloud())
		found, err := hook.Find(t.Context(), survey)
		if err != nil || len(found) != 1 || !found[0].neededBy(withHeir.Live) {
			t.Errorf("held by %q, before the Node came: found %+v, %v", holder, found, err)
		}
		found, err = hook.Find(t.Context(), withHeir)
		if err != nil || (len(found) == 0) != wanted {
			t.Errorf("held by %q: found %+v, %v", holder, found, err)
		}
	}
}

func TestWhichBackendsGo(t *testing.T) {
	own := departed.Machine.Addresses[0]
	for name, tt := range map[string]struct {
		cloud snapshot
		live  *machine.Nodes
		goes  bool
	}{
		"it names the machine":            {cloud: snapshot{backend: Backend{MachineID: "old"}}, goes: true},
		"it names another":                {cloud: snapshot{backend: Backend{MachineID: "new", Address: own}}},
		"its address, still held":         {cloud: snapshot{backend: Backend{Address: own}, holder: "old"}, goes: true},
		"its address, vacant":             {cloud: snapshot{backend: Backend{Address: own}}, goes: true},
		"its address, reused":             {cloud: snapshot{backend: Backend{Address: own}, holder: "new"}},
		"its address, which a Node has":   {cloud: snapshot{backend: Backend{Address: own}}, live: node("10.0.0.4")},
		"the same IP in another subnet":   {cloud: snapshot{backend: Backend{Address: at("other", "10.0.0.4")}}},
		"its address, whose holder fails": {cloud: snapshot{backend: Backend{Address: own}, err: errors.New("500")}},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := Backends(tt.cloud.cloud()).Find(t.Context(), Survey{Step: After, Departures: []Departure{departed}, Live: tt.live})
			if !errors.Is(err, tt.cloud.err) || (len(found) == 1) != tt.goes {
				t.Errorf("found %+v, %v", found, err)
			}
		})
	}
}
