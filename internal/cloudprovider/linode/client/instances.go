package linodeclient

import (
	"context"
	"fmt"
	"strconv"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const providerPrefix = "linode://"

// Naming is how Linodes show up in Kubernetes.
var Naming = machine.Numbered(providerPrefix)

// ProviderID spells a Linode's id as its controller manager does.
func ProviderID(instance int) string { return providerPrefix + strconv.Itoa(instance) }

// Instances lists the account's Linodes.
func (c *Client) Instances(ctx context.Context) ([]linodego.Instance, error) {
	return list(ctx, "Linodes", c.api.ListInstances)
}

// Instance reads one Linode.
func (c *Client) Instance(ctx context.Context, id int) (*linodego.Instance, error) {
	return read(ctx, fmt.Sprintf("Linode %d", id), func(ctx context.Context) (*linodego.Instance, error) {
		return c.api.GetInstance(ctx, id)
	})
}

// VPCAddresses lists the IPv4 addresses and ranges in use in all VPCs.
func (c *Client) VPCAddresses(ctx context.Context) ([]linodego.VPCIP, error) {
	return list(ctx, "VPC addresses", c.api.ListAllVPCIPAddresses)
}

// VPCAddressesOf is VPCAddresses for one Linode.
func (c *Client) VPCAddressesOf(ctx context.Context, instance int) ([]linodego.VPCIP, error) {
	all, err := read(ctx, fmt.Sprintf("the addresses of Linode %d", instance), func(ctx context.Context) (*linodego.InstanceIPAddressResponse, error) {
		return c.api.GetInstanceIPAddresses(ctx, instance)
	})
	if err != nil || all.IPv4 == nil {
		return nil, err
	}
	var addresses []linodego.VPCIP
	for _, address := range all.IPv4.VPC {
		if address != nil {
			addresses = append(addresses, *address)
		}
	}
	return addresses, nil
}

// Type reads a Linode type's size and prices.
func (c *Client) Type(ctx context.Context, id string) (*linodego.LinodeType, error) {
	return read(ctx, "Linode type "+id, func(ctx context.Context) (*linodego.LinodeType, error) {
		return c.api.GetType(ctx, id)
	})
}
