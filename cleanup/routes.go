package cleanup

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Routes returns the hook that removes a departed machine's pod routes. They
// go only after the machine, or the cloud controller manager puts them back.
func Routes(cloud Cloud) Hook { return &routesHook{cloud: cloud} }

// RouteLeftover is a route as the Routes hook removes it.
func RouteLeftover(route Route) Leftover {
	return Leftover{Key: route.Table + "/" + route.String(), What: route.String(), Route: &route}
}

type routesHook struct {
	cloud  Cloud
	latest atomic.Pointer[tablesRead]
}

type tablesRead struct {
	tables []RouteTable
	at     time.Time
}

func (*routesHook) Name() string { return RoutesHook }

func (h *routesHook) Remove(ctx context.Context, l Leftover) error {
	return h.cloud.Router.RemoveRoute(ctx, *l.Route)
}

// tables lets machines that go seconds apart share one read. A removal names its
// destination and gateway, so it can't hit a route that has come since.
func (h *routesHook) tables(ctx context.Context, survey Survey) ([]RouteTable, error) {
	if latest := h.latest.Load(); survey.provisional && latest != nil && time.Since(latest.at) < freshFor/2 {
		return latest.tables, nil
	}
	began := time.Now()
	tables, err := h.cloud.Router.Tables(ctx)
	if err == nil {
		h.latest.Store(&tablesRead{tables, began})
	}
	return tables, err
}

func (h *routesHook) Find(ctx context.Context, survey Survey) ([]Leftover, error) {
	tables, err := h.tables(ctx, survey)
	if err != nil {
		return nil, err
	}
	found := podRoutes(survey, tables)
	if survey.Step == Before {
		return found, nil
	}
	var dead, doubtful []Leftover
	departures := survey.byMachine()
	for _, l := range found {
		// The old machine's route, to a range that no Node has, is dead whoever has the address now.
		freed := l
		freed.Freed = l.Route.Destination
		if survey.Live != nil && departures[l.MachineID].hadRoute(l) && !freed.neededBy(survey.Live) {
			dead = append(dead, freed)
		} else if !l.neededBy(survey.Live) {
			doubtful = append(doubtful, l)
		}
	}
	vacant, err := h.withVacantGateway(ctx, doubtful)
	if err != nil {
		return nil, err
	}
	return append(dead, vacant...), nil
}

// withVacantGateway leaves out the routes whose gateway has a new owner. They may
// be that machine's own.
func (h *routesHook) withVacantGateway(ctx context.Context, routes []Leftover) ([]Leftover, error) {
	if len(routes) == 0 {
		return nil, nil
	}
	var gateways []machine.Address
	for _, l := range routes {
		gateways = append(gateways, l.Route.Gateway)
	}
	holders, err := h.cloud.Machines.Holders(ctx, gateways)
	return slices.DeleteFunc(routes, func(l Leftover) bool {
		holder := holders[l.Route.Gateway]
		return holder != "" && holder != l.MachineID
	}), err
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
