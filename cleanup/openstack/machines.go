package openstack

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	cloud "github.com/tidyscale/tidyscale/internal/cloud/openstack"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// machines takes addresses from Neutron. Nova has only a cached copy, which
// does not name the subnet.
type machines struct{ client *cloud.Client }

type server struct{ ID, Name, Status string }

// fewServers is how many are cheaper to read one by one than to list.
const fewServers = 4

func (m machines) List(ctx context.Context) ([]machine.Machine, error) {
	servers, err := m.servers(ctx)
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
	ports, err := cloud.List[port](ctx, neutron, url.Values{"project_id": {session.Project.ID}, "fields": portFields}, "ports")
	if err != nil {
		return nil, fmt.Errorf("listing ports: %w", err)
	}
	return join(servers, ports), nil
}

func (m machines) Describe(ctx context.Context, ids []string) ([]machine.Machine, error) {
	var listed []server
	if len(ids) > fewServers {
		var err error
		if listed, err = m.servers(ctx); err != nil {
			return nil, err
		}
	}
	var servers []server
	for _, id := range ids {
		if at := slices.IndexFunc(listed, func(s server) bool { return s.ID == id }); at >= 0 {
			servers = append(servers, listed[at])
			continue
		}
		// Nova leaves the servers of an unreachable cell out of its lists.
		found, exists, err := m.server(ctx, id)
		if err != nil {
			return nil, err
		}
		if exists {
			servers = append(servers, found)
		}
	}
	ports, err := listWhere[port](ctx, m.client, "ports", "device_id", ids, portFields)
	if err != nil {
		return nil, err
	}
	return join(servers, ports), nil
}

// Gone is false for a soft-deleted server, which keeps its ports and can come back.
func (m machines) Gone(ctx context.Context, id string) (bool, error) {
	_, exists, err := m.server(ctx, id)
	return err == nil && !exists, err
}

func (m machines) servers(ctx context.Context) ([]server, error) {
	nova, err := m.client.Compute(ctx)
	if err != nil {
		return nil, err
	}
	servers, err := cloud.List[server](ctx, nova, nil, "servers")
	if err != nil {
		return nil, fmt.Errorf("listing servers: %w", err)
	}
	return servers, nil
}

func (m machines) server(ctx context.Context, id string) (found server, exists bool, err error) {
	nova, err := m.client.Compute(ctx)
	if err != nil {
		return server{}, false, err
	}
	found, err = cloud.Get[server](ctx, nova, "server", "servers", id)
	switch {
	case fault.Is(err, fault.NotFound) && fault.Code(err) == "itemNotFound":
		return server{}, false, nil
	case fault.Is(err, fault.NotFound):
		return server{}, false, fault.Errorf(fault.TryLater, "reading server %s: the reply is not Nova's own: %w", id, err)
	case err != nil:
		return server{}, false, fmt.Errorf("reading server %s: %w", id, err)
	}
	return found, found.Status != "DELETED", nil
}

func join(servers []server, ports []port) []machine.Machine {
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
