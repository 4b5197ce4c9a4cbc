package linode

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// fewMachines is how many are read one by one rather than by listing the
// account. Lists have an eighth of the rate limit.
const fewMachines = 10

type machines struct {
	client *linodeclient.Client
}

func (m machines) List(ctx context.Context) ([]machine.Machine, error) {
	all, _, err := m.inventory(ctx)
	return all, err
}

func (m machines) inventory(ctx context.Context) ([]machine.Machine, []linodego.VPCIP, error) {
	instances, err := m.client.Instances(ctx)
	if err != nil {
		return nil, nil, err
	}
	inVPCs, err := m.client.VPCAddresses(ctx)
	if err != nil {
		return nil, nil, err
	}
	byInstance := map[int][]linodego.VPCIP{}
	for _, entry := range inVPCs {
		byInstance[entry.LinodeID] = append(byInstance[entry.LinodeID], entry)
	}
	all := make([]machine.Machine, len(instances))
	for i := range instances {
		all[i] = machineOf(&instances[i], byInstance[instances[i].ID])
	}
	return all, inVPCs, nil
}

func (m machines) Describe(ctx context.Context, ids []string) ([]machine.Machine, error) {
	if len(ids) > fewMachines {
		all, err := m.List(ctx)
		return slices.DeleteFunc(all, func(one machine.Machine) bool { return !slices.Contains(ids, one.ID) }), err
	}
	var found []machine.Machine
	for _, id := range ids {
		one, err := m.describe(ctx, id)
		if fault.Is(err, fault.NotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, one)
	}
	return found, nil
}

func (m machines) describe(ctx context.Context, id string) (machine.Machine, error) {
	instance, err := m.instance(ctx, id)
	if err != nil {
		return machine.Machine{}, err
	}
	inVPCs, err := m.client.VPCAddressesOf(ctx, instance.ID)
	return machineOf(instance, inVPCs), err
}

func (m machines) Gone(ctx context.Context, id string) (bool, error) {
	_, err := m.instance(ctx, id)
	if fault.Is(err, fault.NotFound) {
		return true, nil
	}
	return false, err
}

func (m machines) instance(ctx context.Context, id string) (*linodego.Instance, error) {
	number, err := parseID("Linode", id)
	if err != nil {
		return nil, err
	}
	return m.client.Instance(ctx, number)
}

func machineOf(instance *linodego.Instance, inVPCs []linodego.VPCIP) machine.Machine {
	one := machine.Machine{ID: strconv.Itoa(instance.ID), Name: instance.Label}
	for _, entry := range inVPCs {
		if ip, ok := parseIP(text(entry.Address)); ok {
			one.Addresses = append(one.Addresses, vpcAddress(instance.Region, entry.VPCID, ip))
		}
	}
	for _, v4 := range instance.IPv4 {
		if v4 == nil {
			continue
		}
		if ip, ok := netip.AddrFromSlice(*v4); ok {
			one.Addresses = append(one.Addresses, plainAddress(instance.Region, ip))
		}
	}
	if ip, ok := parseIP(instance.IPv6); ok {
		one.Addresses = append(one.Addresses, plainAddress(instance.Region, ip))
	}
	return one
}
