package hetzner

import (
	"context"
	"net/netip"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Holders brings the inventory up to this moment and checks it against each
// network's own list of what is attached. Listing the network's members would
// cost a request for every 50, and a page can miss one.
func (m machines) Holders(ctx context.Context, addresses []machine.Address) (map[machine.Address]string, error) {
	holders := map[machine.Address]string{}
	if len(addresses) == 0 {
		return holders, nil
	}
	if err := m.client.Servers.CatchUp(ctx); err != nil {
		return nil, err
	}
	plans := map[string]*addressPlan{}
	for _, address := range addresses {
		if plans[address.Network] == nil {
			plan, err := m.plan(ctx, address.Network)
			if err != nil {
				return nil, err
			}
			plans[address.Network] = plan
		}
		if holder := plans[address.Network].holder(address.IP); holder != "" {
			holders[address] = holder
		}
	}
	return holders, nil
}

// addressPlan is who has which address in one network.
type addressPlan struct {
	taken map[netip.Addr]string
	// opaque are the ranges of vSwitches, whose machines Hetzner Cloud can't see.
	opaque []netip.Prefix
}

func (p *addressPlan) holder(ip netip.Addr) string {
	for _, subnet := range p.opaque {
		if subnet.Contains(ip) {
			return "a vSwitch"
		}
	}
	return p.taken[ip]
}

func (m machines) plan(ctx context.Context, networkID string) (*addressPlan, error) {
	if _, err := parseID("network", networkID); err != nil {
		return nil, err
	}
	plan := &addressPlan{taken: map[netip.Addr]string{}}
	network, err := m.client.Catalog.ReadNetwork(ctx, networkID)
	if fault.Is(err, fault.NotFound) {
		return plan, nil
	} else if err != nil {
		return nil, err
	}
	for _, subnet := range network.Subnets {
		plan.taken[hetznerclient.Addr(subnet.Gateway)] = "the network's gateway"
		if subnet.Type == hcloud.NetworkSubnetTypeVSwitch {
			plan.opaque = append(plan.opaque, hetznerclient.Prefix(subnet.IPRange))
		}
	}
	if err := m.addServers(ctx, plan, network); err != nil {
		return nil, err
	}
	if len(network.LoadBalancers) == 0 {
		return plan, nil
	}
	all, err := listBalancers(ctx, m.client)
	for _, lb := range all {
		for _, private := range lb.PrivateNet {
			if private.Network.ID == network.ID {
				plan.taken[hetznerclient.Addr(private.IP)] = "load balancer " + lb.Name
			}
		}
	}
	return plan, err
}

func (m machines) addServers(ctx context.Context, plan *addressPlan, network *hcloud.Network) error {
	unplaced, err := m.unplaced(ctx, network)
	if err == nil && len(unplaced) > 0 {
		err = m.client.Servers.Renew(ctx, unplaced)
		if err == nil {
			unplaced, err = m.unplaced(ctx, network)
		}
	}
	if err != nil {
		return err
	}
	if len(unplaced) > 0 {
		return fault.Errorf(fault.TryLater, "server %d is joining network %s, and its address is not yet known", unplaced[0], network.Name)
	}
	for _, s := range m.client.Servers.Known(existing) {
		for _, a := range s.Attachments {
			if a.Network != network.ID {
				continue
			}
			plan.taken[a.IP] = hetznerclient.FormatID(s.ID)
			for _, alias := range a.Aliases {
				plan.taken[alias] = hetznerclient.FormatID(s.ID)
			}
		}
	}
	return nil
}

// unplaced returns the network's servers whose address in it is not on record.
func (m machines) unplaced(ctx context.Context, network *hcloud.Network) ([]int64, error) {
	var ids []int64
	for _, attached := range network.Servers {
		s, exists, err := m.client.Servers.Get(ctx, attached.ID)
		if err != nil {
			return nil, err
		}
		if exists && !s.In(network.ID) {
			ids = append(ids, s.ID)
		}
	}
	return ids, nil
}
