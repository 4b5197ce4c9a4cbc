package liveness

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// MissingRouteFix says what to do about a [MissingRoute].
const MissingRouteFix = "Run `tidyscale sweep` to see whether dead routes are in the way. Then restart the cloud controller manager, which adds routes as it starts."

// MissingRoute is a pod range that can't be reached from other Nodes.
type MissingRoute struct {
	Node        *machine.Node
	Destination netip.Prefix
}

func (m MissingRoute) String() string { return fmt.Sprintf("%s (%s)", m.Node.Name, m.Destination) }

// UsesRoutes reports whether the cloud's routes follow the Nodes' pod ranges.
// They don't with an overlay network, or a network plug-in that hands out its
// own ranges.
func (s *Snapshot) UsesRoutes(tables []cleanup.RouteTable) bool {
	return slices.ContainsFunc(s.Hosts, func(h cleanup.Host) bool { return s.isRouted(h, tables) })
}

// isRouted reports whether the pods of a Node are reached by a route to its pod
// range. Where the route controller runs, those of all Nodes are.
func (s *Snapshot) isRouted(h cleanup.Host, tables []cleanup.RouteTable) bool {
	return s.hasRouteController || slices.ContainsFunc(h.Node.PodCIDRs, func(pods netip.Prefix) bool { return hasOwnRoute(h, pods, tables) })
}

// MissingRoutes returns the pod ranges of Ready Nodes that no route leads to.
func (s *Snapshot) MissingRoutes(tables []cleanup.RouteTable) []MissingRoute {
	if !s.UsesRoutes(tables) {
		return nil
	}
	var missing []MissingRoute
	for _, h := range s.Hosts {
		if !s.staying(h) {
			continue
		}
		for _, pods := range h.Node.PodCIDRs {
			if canBeRouted(h, pods, tables) && !hasOwnRoute(h, pods, tables) {
				missing = append(missing, MissingRoute{h.Node, pods})
			}
		}
	}
	return missing
}

// staying reports whether a Node is Ready and nobody is known to be removing it.
func (s *Snapshot) staying(h cleanup.Host) bool {
	return h.Node.Ready && !h.Node.Leaving() && !s.Departing(h.Machine.ID)
}

// canBeRouted reports whether the machine is in a table's subnet, in the IP
// family of the pod range.
func canBeRouted(h cleanup.Host, pods netip.Prefix, tables []cleanup.RouteTable) bool {
	for _, table := range tables {
		for _, subnet := range table.Subnets {
			inSubnet := func(a machine.Address) bool { return subnet.Contains(a.IP) }
			if sameFamily(subnet, pods) && slices.ContainsFunc(h.Machine.Addresses, inSubnet) {
				return true
			}
		}
	}
	return false
}

func hasOwnRoute(h cleanup.Host, pods netip.Prefix, tables []cleanup.RouteTable) bool {
	return slices.ContainsFunc(tables, func(table cleanup.RouteTable) bool {
		return slices.ContainsFunc(table.Routes, func(r cleanup.Route) bool {
			return r.Destination == pods && slices.Contains(h.Machine.Addresses, r.Gateway)
		})
	})
}

// Heir returns the Node that has inherited the gateway of a route to a pod range
// that no Node has, or nil. A machine with no Node is no heir: it may belong to
// another cluster, and the route with it.
func (s *Snapshot) Heir(route cleanup.Route, tables []cleanup.RouteTable) *machine.Node {
	if s.Nodes.HavePodRange(route.Destination) {
		return nil
	}
	for _, h := range s.Hosts {
		// A Node with no pod range of that family may use any route through it.
		hasOwnRange := slices.ContainsFunc(h.Node.PodCIDRs, func(pods netip.Prefix) bool { return sameFamily(pods, route.Destination) })
		// So may one whose network plug-in ignores its pod range.
		if hasOwnRange && slices.Contains(h.Machine.Addresses, route.Gateway) && s.isRouted(h, tables) {
			return h.Node
		}
	}
	return nil
}

func sameFamily(a, b netip.Prefix) bool { return a.Addr().Is6() == b.Addr().Is6() }
