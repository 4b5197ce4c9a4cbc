package hetznersim

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/ccm"
)

// ccmRoutes reads routes afresh and servers from a cache. While the cache has a
// deleted server and its Node is still there, a removed route is put back.
type ccmRoutes struct {
	api         ccmClient
	cacheMaxAge time.Duration

	servers  []*hcloud.Server
	cachedAt time.Time
}

var ccmNetwork = &hcloud.Network{ID: NetworkID}

func (r *ccmRoutes) List([]*machine.Node) ([]ccm.Route, error) {
	table, err := r.table()
	if err != nil {
		return nil, err
	}
	if time.Since(r.cachedAt) > r.cacheMaxAge {
		if err := r.refresh(); err != nil {
			return nil, err
		}
	}
	var routes []ccm.Route
	for _, route := range table {
		listed := ccm.Route{Route: route}
		if s := first(r.servers, func(s *hcloud.Server) bool { return privateIP(s) == route.Gateway }); s != nil {
			listed.Node = s.Name
		}
		routes = append(routes, listed)
	}
	return routes, nil
}

// Create replaces a route to the same range through another gateway.
func (r *ccmRoutes) Create(node *machine.Node, podCIDR netip.Prefix) error {
	gateway, err := r.gatewayOf(node)
	if err != nil {
		return err
	}
	table, err := r.table()
	wanted := sim.Route{Destination: podCIDR, Gateway: gateway}
	if err != nil || slices.Contains(table, wanted) {
		return err
	}
	if i := slices.IndexFunc(table, func(route sim.Route) bool { return route.Destination == podCIDR }); i >= 0 {
		if err := r.Delete(ccm.Route{Route: table[i]}); err != nil {
			return err
		}
	}
	return r.api.await(r.api.Network.AddRoute(context.Background(), ccmNetwork, hcloud.NetworkAddRouteOpts{Route: sdkRoute(wanted)}))
}

func (r *ccmRoutes) Delete(route ccm.Route) error {
	return r.api.await(r.api.Network.DeleteRoute(context.Background(), ccmNetwork, hcloud.NetworkDeleteRouteOpts{Route: sdkRoute(route.Route)}))
}

// gatewayOf asks Hetzner only about a server that the cache lacks.
func (r *ccmRoutes) gatewayOf(node *machine.Node) (netip.Addr, error) {
	runsNode := func(s *hcloud.Server) bool {
		if node.ProviderID == "" {
			return s.Name == node.Name
		}
		return node.ProviderID == "hcloud://"+hetznerclient.FormatID(s.ID)
	}
	if first(r.servers, runsNode) == nil {
		if err := r.refresh(); err != nil {
			return netip.Addr{}, err
		}
	}
	s := first(r.servers, runsNode)
	if s == nil || !slices.Contains(node.InternalIPs, privateIP(s)) {
		return netip.Addr{}, fmt.Errorf("no server has the address of Node %s", node.Name)
	}
	return privateIP(s), nil
}

func (r *ccmRoutes) refresh() error {
	servers, err := r.api.Server.All(context.Background())
	if err == nil {
		r.servers, r.cachedAt = servers, time.Now()
	}
	return err
}

func (r *ccmRoutes) table() ([]sim.Route, error) {
	network, _, err := r.api.Network.GetByID(context.Background(), NetworkID)
	if err != nil {
		return nil, err
	}
	var routes []sim.Route
	for _, route := range network.Routes {
		routes = append(routes, sim.Route{Destination: hetznerclient.Prefix(route.Destination), Gateway: hetznerclient.Addr(route.Gateway)})
	}
	return routes, nil
}

func privateIP(s *hcloud.Server) netip.Addr {
	if private := s.PrivateNetFor(ccmNetwork); private != nil {
		return hetznerclient.Addr(private.IP)
	}
	return netip.Addr{}
}

func sdkRoute(route sim.Route) hcloud.NetworkRoute {
	return hcloud.NetworkRoute{Destination: hetznerclient.IPNet(route.Destination), Gateway: route.Gateway.AsSlice()}
}
