package linode

import (
	"context"
	"fmt"

	"github.com/linode/linodego"
)

// Port identifies a NodeBalancer's config, which holds one port's backends.
type Port struct {
	Balancer, Config int
}

func (p Port) String() string {
	return fmt.Sprintf("config %d of NodeBalancer %d", p.Config, p.Balancer)
}

// Balancers lists the account's NodeBalancers.
func (c *Client) Balancers(ctx context.Context) ([]linodego.NodeBalancer, error) {
	return list(ctx, "NodeBalancers", c.api.ListNodeBalancers)
}

// Configs lists a NodeBalancer's configs. The API refuses any filter on them,
// and on backends.
func (c *Client) Configs(ctx context.Context, balancer int) ([]linodego.NodeBalancerConfig, error) {
	return list(ctx, fmt.Sprintf("the configs of NodeBalancer %d", balancer), func(ctx context.Context, page *linodego.ListOptions) ([]linodego.NodeBalancerConfig, error) {
		return c.api.ListNodeBalancerConfigs(ctx, balancer, page)
	})
}

// BalancerVPCs lists a NodeBalancer's attachments to VPC subnets.
func (c *Client) BalancerVPCs(ctx context.Context, balancer int) ([]linodego.NodeBalancerVPCConfig, error) {
	return list(ctx, fmt.Sprintf("the VPCs of NodeBalancer %d", balancer), func(ctx context.Context, page *linodego.ListOptions) ([]linodego.NodeBalancerVPCConfig, error) {
		return c.api.ListNodeBalancerVPCConfigs(ctx, balancer, page)
	})
}

// Backends lists one port's backends.
func (c *Client) Backends(ctx context.Context, port Port) ([]linodego.NodeBalancerNode, error) {
	return list(ctx, "the backends in "+port.String(), func(ctx context.Context, page *linodego.ListOptions) ([]linodego.NodeBalancerNode, error) {
		return c.api.ListNodeBalancerNodes(ctx, port.Balancer, port.Config, page)
	})
}

// Backend reads one backend.
func (c *Client) Backend(ctx context.Context, port Port, id int) (*linodego.NodeBalancerNode, error) {
	return read(ctx, fmt.Sprintf("backend %d in %s", id, port), func(ctx context.Context) (*linodego.NodeBalancerNode, error) {
		return c.api.GetNodeBalancerNode(ctx, port.Balancer, port.Config, id)
	})
}

// CreateBackend adds one backend.
func (c *Client) CreateBackend(ctx context.Context, port Port, backend linodego.NodeBalancerNodeCreateOptions) error {
	return write(ctx, fmt.Sprintf("adding %s to %s", backend.Address, port), func(ctx context.Context) error {
		_, err := c.api.CreateNodeBalancerNode(ctx, port.Balancer, port.Config, backend)
		return err
	})
}

// DeleteBackend removes one backend.
func (c *Client) DeleteBackend(ctx context.Context, port Port, id int) error {
	return write(ctx, fmt.Sprintf("removing backend %d from %s", id, port), func(ctx context.Context) error {
		return c.api.DeleteNodeBalancerNode(ctx, port.Balancer, port.Config, id)
	})
}
