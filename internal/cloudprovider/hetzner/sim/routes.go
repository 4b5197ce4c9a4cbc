package hetznersim

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"github.com/tidyscale/tidyscale/internal/sim"
)

const routesPerNetwork = 100

// onNetwork serves an action of the network in a request's path, which takes
// one at a time.
func onNetwork[T any](c *Cloud, handle func(*network, T) reply) func(*http.Request) reply {
	return withBody(func(r *http.Request, body T) reply {
		n := c.network(pathID(r))
		switch {
		case n == nil:
			return notFound("network")
		case c.busy(n.resource()):
			return refuse(http.StatusConflict, "conflict", "the network changed during the request, please retry")
		}
		return handle(n, body)
	})
}

func (c *Cloud) addRoute(n *network, body schema.NetworkActionAddRouteRequest) reply {
	destination, destinationErr := netip.ParsePrefix(body.Destination)
	gateway, _ := netip.ParseAddr(body.Gateway)
	overlapsRoute := slices.ContainsFunc(n.routes, func(r sim.Route) bool { return clash(r.Destination, destination) })
	overlapsSubnet := slices.ContainsFunc(n.subnets, func(s subnet) bool { return clash(s.prefix, destination) })
	switch {
	case destinationErr != nil || !destination.Addr().Is4():
		return invalid("destination", "not an IPv4 range")
	case !netip.MustParsePrefix(networkRange).Contains(gateway) || body.Gateway == networkGateway:
		return invalid("gateway", "not a usable address of the network")
	case overlapsRoute || overlapsSubnet:
		return invalid("destination", "it overlaps a subnet or another route")
	case len(n.routes) >= routesPerNetwork:
		return refuse(http.StatusForbidden, "resource_limit_exceeded", "route limit reached")
	}
	return c.change("add_route", n.resource(), func() { n.put(sim.Route{Destination: destination, Gateway: gateway}) })
}

// clash lets a default route stand beside any other.
func clash(a, b netip.Prefix) bool {
	if a.Bits() == 0 || b.Bits() == 0 {
		return a == b
	}
	return a.Overlaps(b)
}

func (c *Cloud) deleteRoute(n *network, body schema.NetworkActionDeleteRouteRequest) reply {
	named := func(route sim.Route) bool {
		return route.Destination.String() == body.Destination && route.Gateway.String() == body.Gateway
	}
	if !slices.ContainsFunc(n.routes, named) {
		return invalid("destination", "no such route")
	}
	return c.change("delete_route", n.resource(), func() { n.routes = slices.DeleteFunc(n.routes, named) })
}

func (n *network) put(route sim.Route) bool {
	taken := slices.ContainsFunc(n.routes, func(other sim.Route) bool { return other.Destination == route.Destination })
	if taken || len(n.routes) >= routesPerNetwork {
		return false
	}
	n.routes = append(n.routes, route)
	return true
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
	return c.networks[0].put(route)
}

// DropRoute removes a route from [Network].
func (c *Cloud) DropRoute(route sim.Route) {
	defer c.enter()()
	n := c.networks[0]
	n.routes = slices.DeleteFunc(n.routes, func(other sim.Route) bool { return other == route })
}
