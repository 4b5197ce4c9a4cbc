package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/cleanup"
	cloud "github.com/tidyscale/tidyscale/internal/cloud/openstack"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type router struct {
	client  *cloud.Client
	options Options
}

type routerBody struct {
	Name   string       `json:"name,omitempty"`
	Routes []extraRoute `json:"routes"`
}

// extraRoute is kept as text, which is how Neutron compares routes.
type extraRoute struct {
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
}

func (e extraRoute) gateway() netip.Addr {
	ip, _ := netip.ParseAddr(e.NextHop)
	return ip
}

func (r router) Tables(ctx context.Context) ([]cleanup.RouteTable, error) {
	var tables []cleanup.RouteTable
	for _, id := range r.options.Routers {
		table, err := r.table(ctx, id)
		if fault.Is(err, fault.NotFound) {
			return nil, fault.Errorf(fault.Permanent, "this project has no router %s; correct routers, or router-id in the cloud-config", id)
		}
		if err != nil {
			return nil, fmt.Errorf("reading router %s: %w", id, err)
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func (r router) table(ctx context.Context, id string) (cleanup.RouteTable, error) {
	neutron, err := r.client.Network(ctx)
	if err != nil {
		return cleanup.RouteTable{}, err
	}
	body, err := cloud.Get[routerBody](ctx, neutron, "router", "routers", id)
	if err != nil {
		return cleanup.RouteTable{}, err
	}
	subnets, err := r.subnets(ctx, id)
	if err != nil {
		return cleanup.RouteTable{}, err
	}
	table := cleanup.RouteTable{ID: id, Name: body.Name, Limit: max(r.options.MaxRoutes, len(body.Routes))}
	for _, s := range subnets {
		table.Subnets = append(table.Subnets, s.CIDR)
	}
	for _, route := range body.Routes {
		gateway := machine.Address{IP: route.gateway()}
		// The subnets of one router never overlap.
		if at := slices.IndexFunc(subnets, func(s subnet) bool { return s.CIDR.Contains(gateway.IP) }); at >= 0 {
			gateway.Network = subnets[at].ID
		}
		if destination := parseRange(route.Destination); destination.IsValid() && gateway.IP.IsValid() {
			table.Routes = append(table.Routes, cleanup.Route{Table: id, Destination: destination, Gateway: gateway})
		}
	}
	return table, nil
}

func (r router) subnets(ctx context.Context, routerID string) ([]subnet, error) {
	ports, err := listWhere[port](ctx, r.client, "ports", "device_id", []string{routerID}, portFields)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, p := range ports {
		for _, address := range p.addresses() {
			ids = append(ids, address.Network)
		}
	}
	return listWhere[subnet](ctx, r.client, "subnets", "id", ids, subnetFields)
}

// RemoveRoute uses remove_extraroutes, which is atomic. Reading the list and
// writing it back loses the changes that OCCM makes meanwhile.
func (r router) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	left, err := r.remove(ctx, route, extraRoute{route.Destination.String(), route.Gateway.IP.String()})
	if err == nil && len(left) > 0 {
		// It is spelt another way, with host bits or in upper case.
		left, err = r.remove(ctx, route, left...)
	}
	switch {
	case fault.Code(err) == "RouterNotFound":
		return nil
	case fault.Is(err, fault.NotFound):
		return fault.Errorf(fault.TryLater, "removing %s: the reply is not Neutron's own: %w", route, err)
	case cloud.Status(err) == http.StatusNotFound && fault.Is(err, fault.Permanent):
		return fmt.Errorf("removing %s needs Neutron's extraroute-atomic extension: %w", route, err)
	case err != nil:
		return fmt.Errorf("removing %s: %w", route, err)
	case len(left) > 0:
		return fault.Errorf(fault.TryLater, "router %s still has the %s", route.Table, route)
	}
	return nil
}

// remove sends some spellings of a route, and returns those that remain.
func (r router) remove(ctx context.Context, route cleanup.Route, spellings ...extraRoute) ([]extraRoute, error) {
	neutron, err := r.client.Network(ctx)
	if err != nil {
		return nil, err
	}
	type envelope struct {
		Router routerBody `json:"router"`
	}
	var reply envelope
	_, err = neutron.Put(ctx, cloud.URL(neutron, "routers", route.Table, "remove_extraroutes"), //nolint:bodyclose // The SDK closes it.
		envelope{routerBody{Routes: spellings}}, &reply, &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}})
	return slices.DeleteFunc(reply.Router.Routes, func(e extraRoute) bool {
		return parseRange(e.Destination) != route.Destination || e.gateway() != route.Gateway.IP
	}), cloud.Classify(err)
}
