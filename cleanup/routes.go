package cleanup

import (
	"context"
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Routes returns the hook that removes a departed machine's pod routes. They
// go only after the machine, or the cloud controller manager puts them back.
func Routes(cloud Cloud) Hook { return routesHook{cloud} }

// RouteLeftover is a route as the Routes hook removes it.
func RouteLeftover(route Route) Leftover {
	return Leftover{Key: route.Table + "/" + route.String(), What: route.String(), Route: &route}
}

type routesHook struct{ cloud Cloud }

func (routesHook) Name() string { return RoutesHook }

func (h routesHook) Remove(ctx context.Context, l Leftover) error {
	return h.cloud.Router.RemoveRoute(ctx, *l.Route)
}

func (h routesHook) Find(ctx context.Context, survey Survey) ([]Leftover, error) {
	tables, err := h.cloud.Router.Tables(ctx)
	if err != nil {
		return nil, err
	}
	found := podRoutes(survey, tables)
	if survey.Step == Before || len(found) == 0 {
		return found, nil
	}
	var gateways []machine.Address
	for _, l := range found {
		gateways = append(gateways, l.Route.Gateway)
	}
	holders, err := h.cloud.Machines.Holders(ctx, gateways)
	if err != nil {
		return nil, err
	}
	var dead []Leftover
	departures := survey.byMachine()
	for _, l := range found {
		d := departures[l.MachineID]
		if holder := holders[l.Route.Gateway]; holder != "" && holder != d.Machine.ID {
			// The address has a new owner, and the route may be that machine's own.
			// So it must be known as the old machine's, and no Node may have its range.
			if survey.Live == nil || !d.hadRoute(l) {
				continue
			}
			l.Freed = l.Route.Destination
		}
		if !l.neededBy(survey.Live) {
			dead = append(dead, l)
		}
	}
	return dead, nil
}

// podRoutes returns the routes that lead through a departing machine to pods.
func podRoutes(survey Survey, tables []RouteTable) []Leftover {
	var found []Leftover
	owners := survey.byAddress()
	for _, table := range tables {
		for _, route := range table.Routes {
			for _, d := range owners[route.Gateway] {
				if Within(route.Destination, d.podCIDRs()) || Within(route.Destination, survey.PodCIDRs) {
					l := RouteLeftover(route)
					l.MachineID, l.Later = d.Machine.ID, survey.Step == Before
					found = append(found, l)
				}
			}
		}
	}
	return found
}

// hadRoute reports whether the route is known to have been this machine's.
func (d Departure) hadRoute(l Leftover) bool {
	return Within(l.Route.Destination, d.podCIDRs()) || slices.ContainsFunc(d.Seen, func(s Leftover) bool { return s.Key == l.Key })
}

// Within reports whether inner lies wholly inside one of ranges. A default
// route lies within nothing.
func Within(inner netip.Prefix, ranges []netip.Prefix) bool {
	return inner.Bits() > 0 && slices.ContainsFunc(ranges, func(outer netip.Prefix) bool {
		return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	})
}
