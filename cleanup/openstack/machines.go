package openstack

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// machines takes addresses from Neutron. Nova has only a cached copy, which
// does not name the subnet.
type machines struct{ client *openstackclient.Client }

// fewServers is how many are cheaper to read one by one than to list.
const fewServers = 4

func (m machines) List(ctx context.Context) ([]machine.Machine, error) {
	servers, err := m.client.Servers(ctx, "")
	if err != nil {
		return nil, err
	}
	neutron, err := m.client.Network(ctx)
	if err != nil {
		return nil, err
	}
	session, err := m.client.Session(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := openstackclient.List[port](ctx, neutron, url.Values{"project_id": {session.Project.ID}, "fields": portFields}, "ports")
	if err != nil {
		return nil, fmt.Errorf("listing ports: %w", err)
	}
	return join(servers, ports), nil
}

func (m machines) Describe(ctx context.Context, ids []string) ([]machine.Machine, error) {
	var listed []openstackclient.Server
	if len(ids) > fewServers {
		var err error
		listed, err = m.client.Servers(ctx, "")
		if err != nil {
			return nil, err
		}
	}
	var servers []openstackclient.Server
	for _, id := range ids {
		if at := slices.IndexFunc(listed, func(s openstackclient.Server) bool { return s.ID == id }); at >= 0 {
			servers = append(servers, listed[at])
			continue
		}
		// Nova leaves the servers of an unreachable cell out of its lists.
		found, gone, err := m.client.Server(ctx, id)
		if err != nil {
			return nil, err
		}
		if !gone {
			servers = append(servers, found)
		}
	}
	ports, err := listWhere[port](ctx, m.client, "ports", "device_id", ids, portFields)
	if err != nil {
		return nil, err
	}
	return join(servers, ports), nil
}

func (m machines) Gone(ctx context.Context, id string) (bool, error) {
	_, gone, err := m.client.Server(ctx, id)
	return gone, err
}

func join(servers []openstackclient.Server, ports []port) []machine.Machine {
	addresses := map[string][]machine.Address{}
	for _, p := range ports {
		addresses[p.DeviceID] = append(addresses[p.DeviceID], p.addresses()...)
	}
	joined := make([]machine.Machine, len(servers))
	for i, s := range servers {
		joined[i] = machine.Machine{ID: s.ID, Name: s.Name, Addresses: addresses[s.ID]}
	}
	return joined
}
