package openstack

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type router struct {
	client   *openstackclient.Client
	options  Options
	rewrites locks
}

type routerBody struct {
	Name     string       `json:"name"`
	Routes   []extraRoute `json:"routes"`
	Revision *int         `json:"revision_number"`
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

// is reports whether e is some spelling of the route.
func (e extraRoute) is(route cleanup.Route) bool {
	return parseRange(e.Destination) == route.Destination && e.gateway() == route.Gateway.IP
}

func (r *router) Tables(ctx context.Context) ([]cleanup.RouteTable, error) {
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

func (r *router) table(ctx context.Context, id string) (cleanup.RouteTable, error) {
	neutron, err := r.client.Network(ctx)
	if err != nil {
		return cleanup.RouteTable{}, err
	}
	body, err := openstackclient.Get[routerBody](ctx, neutron, "router", "routers", id)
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

func (r *router) subnets(ctx context.Context, routerID string) ([]subnet, error) {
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
