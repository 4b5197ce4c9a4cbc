package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

const routesPerNetwork = 100

type router struct {
	client *hetznerclient.Client
	config Config
}

func (r router) Tables(ctx context.Context) ([]cleanup.RouteTable, error) {
	networks, err := r.networks(ctx)
	var tables []cleanup.RouteTable
	for _, network := range networks {
		tables = append(tables, table(network))
	}
	return tables, err
}

func (r router) networks(ctx context.Context) ([]*hcloud.Network, error) {
	if r.config.Network != "" {
		network, err := r.client.Catalog.ReadNetwork(ctx, r.config.Network)
		switch {
		case err == nil:
			return []*hcloud.Network{network}, nil
		case !fault.Is(err, fault.NotFound):
			return nil, err
		case !r.config.Lenient:
			return nil, fault.Errorf(fault.Permanent, "%w; correct the network setting", err)
		}
	}
	page := func(ctx context.Context, page hcloud.ListOpts) ([]*hcloud.Network, *hcloud.Response, error) {
		return r.client.API.Network.List(ctx, hcloud.NetworkListOpts{ListOpts: page})
	}
	id := func(network *hcloud.Network) int64 { return network.ID }
	return pagedList[*hcloud.Network]{what: "networks", page: page, id: id}.whole(ctx)
}

func table(network *hcloud.Network) cleanup.RouteTable {
	t := cleanup.RouteTable{ID: hetznerclient.FormatID(network.ID), Name: network.Name, Limit: routesPerNetwork}
	for _, subnet := range network.Subnets {
		t.Subnets = append(t.Subnets, hetznerclient.Prefix(subnet.IPRange))
	}
	for _, route := range network.Routes {
		t.Routes = append(t.Routes, cleanup.Route{
			Table:       t.ID,
			Destination: hetznerclient.Prefix(route.Destination),
			Gateway:     machine.Address{Network: t.ID, IP: hetznerclient.Addr(route.Gateway)},
		})
	}
	return t
}

func (r router) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	id, err := parseID("network", route.Table)
	if err != nil {
		return err
	}
	resource := hcloud.ActionResource{Type: hcloud.ActionResourceTypeNetwork, ID: id}
	err = r.client.Perform(ctx, resource, "removing "+route.String(), func() (*hcloud.Action, *hcloud.Response, error) {
		return r.client.API.Network.DeleteRoute(ctx, &hcloud.Network{ID: id}, hcloud.NetworkDeleteRouteOpts{
			Route: hcloud.NetworkRoute{Destination: hetznerclient.IPNet(route.Destination), Gateway: route.Gateway.IP.AsSlice()},
		})
	})
	return verdict(err, func() (bool, error) {
		network, _, err := r.client.API.Network.GetByID(ctx, id)
		return network != nil && slices.Contains(table(network).Routes, route), hetznerclient.ReadError(err, "reading network "+route.Table)
	})
}
