package linode

import (
	"context"
	"net/netip"
	"slices"
	"strconv"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// view is one reading of some of a NodeBalancer's configs.
type view struct {
	balancer linodeclient.Balancer
	configs  []linodego.NodeBalancerConfig
	backends []cleanup.Backend
	// vpcs is read only if a backend is in a VPC.
	vpcs []linodeclient.Attachment
}

// read leaves out a NodeBalancer or a config that is deleted meanwhile.
func (b balancers) read(ctx context.Context, balancer linodeclient.Balancer, wanted func(linodego.NodeBalancerConfig) bool) (*view, error) {
	v := &view{balancer: balancer}
	configs, err := b.client.Configs(ctx, balancer.ID)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	for _, config := range configs {
		if !wanted(config) {
			continue
		}
		nodes, err := b.client.Backends(ctx, linodeclient.Port{Balancer: balancer.ID, Config: config.ID})
		if fault.Is(err, fault.NotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(nodes, inVPC) {
			v.vpcs, err = b.attachments(ctx, balancer.ID)
			if err != nil {
				return nil, err
			}
		}
		if err := v.add(config, nodes); err != nil {
			b.memory.setAttachments(balancer.ID, nil)
			return nil, err
		}
	}
	return v, nil
}

// attachments reads them once, since they are fixed when a NodeBalancer is made.
func (b balancers) attachments(ctx context.Context, balancer int) ([]linodeclient.Attachment, error) {
	if known := b.memory.attachmentsOf(balancer); known != nil {
		return known, nil
	}
	attached, err := b.client.Attachments(ctx, balancer)
	b.memory.setAttachments(balancer, attached)
	return attached, err
}

func inVPC(node linodego.NodeBalancerNode) bool { return node.VPCConfigID != 0 }

func (v *view) add(config linodego.NodeBalancerConfig, nodes []linodego.NodeBalancerNode) error {
	v.configs = append(v.configs, config)
	for _, node := range nodes {
		target, err := netip.ParseAddrPort(node.Address)
		if err != nil {
			// What is not an address points at no machine.
			continue
		}
		var vpc *linodeclient.Attachment
		if inVPC(node) {
			i := slices.IndexFunc(v.vpcs, func(c linodeclient.Attachment) bool { return c.ID == node.VPCConfigID })
			if i < 0 {
				return fault.Errorf(fault.TryLater, "backend %d of NodeBalancer %d is in a VPC that the NodeBalancer doesn't list", node.ID, v.balancer.ID)
			}
			vpc = &v.vpcs[i]
		}
		backend := v.backend(config, node, target, vpc)
		backend.ID = strconv.Itoa(node.ID)
		v.backends = append(v.backends, backend)
	}
	return nil
}

// backend describes a present or a wanted node of a config.
func (v *view) backend(config linodego.NodeBalancerConfig, node linodego.NodeBalancerNode, target netip.AddrPort, vpc *linodeclient.Attachment) cleanup.Backend {
	backend := cleanup.Backend{
		Balancer:     strconv.Itoa(v.balancer.ID),
		BalancerName: v.balancer.Label,
		Pool:         strconv.Itoa(config.ID),
		Name:         node.Label,
		Address:      plainAddress(v.balancer.Region, target.Addr()),
		Port:         int(target.Port()),
		Settings:     map[string]string{weightKey: strconv.Itoa(node.Weight)},
	}
	// UDP backends take no mode.
	if config.Protocol != linodego.ProtocolUDP {
		backend.Settings[modeKey] = string(node.Mode)
	}
	if vpc != nil {
		backend.Address = vpcAddress(v.balancer.Region, vpc.VPC, target.Addr())
		backend.Settings[subnetKey] = strconv.Itoa(vpc.Subnet)
	}
	return backend
}
