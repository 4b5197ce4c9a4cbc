package openstack

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// readServerPorts lists whole networks, which takes one request for any number
// of Nodes. The result is by server id.
func (b *balancers) readServerPorts(ctx context.Context, subnetIDs []string, subnets map[string]subnet) (map[string][]port, error) {
	var networkIDs []string
	for _, id := range subnetIDs {
		networkIDs = append(networkIDs, subnets[id].NetworkID)
	}
	fields := []string{"id", "device_id", "fixed_ips", "port_security_enabled", "security_groups"}
	ports, err := listWhere[port](ctx, b.client, "ports", "network_id", networkIDs, fields)
	byServer := map[string][]port{}
	for _, p := range ports {
		byServer[p.DeviceID] = append(byServer[p.DeviceID], p)
	}
	return byServer, err
}

// closedPorts returns the ports to which OCCM would attach the group: those with
// a Node's member address in the member subnet. A port without port security
// filters nothing, and Neutron gives it no group.
func closedPorts(service *corev1.Service, hosts []cleanup.Host, ports map[string][]port, memberSubnet, group string) (closed []cleanup.ClosedPort) {
	for _, host := range hosts {
		address := machine.Address{Network: memberSubnet, IP: memberIP(host, service)}
		for _, p := range ports[host.Machine.ID] {
			filtered := p.Secured != nil && *p.Secured
			if filtered && slices.Contains(p.addresses(), address) && !slices.Contains(p.Groups, group) {
				closed = append(closed, cleanup.ClosedPort{ID: p.ID, MachineID: host.Machine.ID, Group: group})
			}
		}
	}
	return closed
}

// OpenPort adds a security group to a port's others. Already there is success.
func (b *balancers) OpenPort(ctx context.Context, closed cleanup.ClosedPort) error {
	neutron, err := b.client.Network(ctx)
	if err != nil {
		return err
	}
	release, err := b.changes.acquire(ctx, closed.ID)
	if err != nil {
		return err
	}
	defer release()
	err = until(ctx, replacePatience, "other writers still change the port", func() (bool, error) {
		p, err := openstackclient.Get[port](ctx, neutron, "port", "ports", closed.ID)
		switch {
		case err != nil:
			return false, err
		case p.DeviceID != closed.MachineID:
			return false, fault.Errorf(fault.NotFound, "server %s no longer has it", closed.MachineID)
		case slices.Contains(p.Groups, closed.Group):
			return true, nil
		}
		update := listUpdate[string]{"port": {"security_groups": append(p.Groups, closed.Group)}}
		return false, replaceList(ctx, neutron, p.Revision, update, "ports", closed.ID)
	})
	if err != nil {
		return fmt.Errorf("adding security group %s to port %s: %w", closed.Group, closed.ID, err)
	}
	return nil
}
