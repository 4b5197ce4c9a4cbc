package hetzner

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/tidyscale/tidyscale/internal/sim"
)

const (
	routesPerNetwork = 100
	networkRange     = "10.0.0.0/8"
	networkGateway   = "10.0.0.1"
)

type network struct {
	id      int64
	name    string
	subnets []subnet
	routes  []sim.Route
}

type subnet struct {
	kind   string
	prefix netip.Prefix
}

func (c *Cloud) network(id int64) *network {
	return first(c.networks, func(n *network) bool { return n.id == id })
}

// attach gives out the lowest free address, so one that was freed goes next.
func (c *Cloud) attach(s *server, n *network, ipRange netip.Prefix) bool {
	if !slices.Contains(n.subnets, subnet{kind: "cloud", prefix: ipRange}) {
		return false
	}
	taken := map[netip.Addr]bool{netip.MustParseAddr(networkGateway): true}
	for _, other := range c.servers {
		if a := other.in(n.id); a != nil {
			taken[a.ip] = true
			for _, alias := range a.aliases {
				taken[netip.MustParseAddr(alias)] = true
			}
		}
	}
	for ip := ipRange.Addr().Next(); ipRange.Contains(ip.Next()); ip = ip.Next() {
		if !taken[ip] {
			s.attachments = append(s.attachments, &attachment{network: n.id, ip: ip})
			return true
		}
	}
	return false
}

func (c *Cloud) viewNetwork(n *network) schema.Network {
	view := schema.Network{
		ID: n.id, Name: n.name, IPRange: networkRange, Created: founded, Labels: map[string]string{},
		Routes: []schema.NetworkRoute{}, Servers: []int64{}, LoadBalancers: []int64{},
	}
	for _, s := range n.subnets {
		view.Subnets = append(view.Subnets, schema.NetworkSubnet{Type: s.kind, IPRange: s.prefix.String(), NetworkZone: "eu-central", Gateway: networkGateway})
	}
	for _, route := range n.routes {
		view.Routes = append(view.Routes, schema.NetworkRoute{Destination: route.Destination.String(), Gateway: route.Gateway.String()})
	}
	for _, s := range c.servers {
		if s.in(n.id) != nil {
			view.Servers = append(view.Servers, s.id)
		}
	}
	for _, b := range c.balancers {
		if n.id == NetworkID {
			view.LoadBalancers = append(view.LoadBalancers, b.id)
		}
	}
	return view
}

func (c *Cloud) listNetworks(r *http.Request) reply {
	selected := selection(r)
	return page(r, "networks", filter(c.networks, func(n *network) bool { return selected(n.name, nil) }), c.viewNetwork)
}

func (c *Cloud) getNetwork(r *http.Request) reply {
	n := c.network(pathID(r))
	if n == nil {
		return notFound("network")
	}
	return ok(object{"network": c.viewNetwork(n)})
}

func (c *Cloud) deleteRoute(r *http.Request, body schema.NetworkActionDeleteRouteRequest) reply {
	n := c.network(pathID(r))
	if n == nil {
		return notFound("network")
	}
	on := resource{Type: "network", ID: n.id}
	if c.busy(on) {
		return refuse(http.StatusConflict, "conflict", "the network changed during the request, please retry")
	}
	named := func(route sim.Route) bool {
		return route.Destination.String() == body.Destination && route.Gateway.String() == body.Gateway
	}
	if !slices.ContainsFunc(n.routes, named) {
		return invalid("destination", "no such route")
	}
	return c.start("delete_route", on, nil, func(_ time.Time, succeeded bool) {
		if succeeded {
			n.routes = slices.DeleteFunc(n.routes, named)
		}
	}).accepted()
}

// AddNetwork adds another network with the same addresses, and returns its id.
func (c *Cloud) AddNetwork(name string, routes ...sim.Route) int64 {
	defer c.enter()()
	n := &network{id: c.newID(), name: name, subnets: slices.Clone(c.networks[0].subnets), routes: routes}
	c.networks = append(c.networks, n)
	return n.id
}

// AddVSwitch couples Robot machines to [Network].
func (c *Cloud) AddVSwitch(ipRange netip.Prefix) {
	defer c.enter()()
	c.networks[0].subnets = append(c.networks[0].subnets, subnet{kind: "vswitch", prefix: ipRange})
}

// Routes returns those of [Network].
func (c *Cloud) Routes() []sim.Route { return c.RoutesOf(NetworkID) }

// RoutesOf returns the routes of any network.
func (c *Cloud) RoutesOf(network int64) []sim.Route {
	defer c.enter()()
	return slices.Clone(c.network(network).routes)
}

// AddRoute adds a route to [Network] unless the table is full or has that destination.
func (c *Cloud) AddRoute(route sim.Route) bool {
	defer c.enter()()
	n := c.networks[0]
	if len(n.routes) >= routesPerNetwork || slices.ContainsFunc(n.routes, func(other sim.Route) bool { return other.Destination == route.Destination }) {
		return false
	}
	n.routes = append(n.routes, route)
	return true
}
