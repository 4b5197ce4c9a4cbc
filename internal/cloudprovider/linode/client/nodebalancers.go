package linodeclient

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

// Balancer is a NodeBalancer. linodego's own type lacks the frontend subnet.
type Balancer struct {
	ID       int    `json:"id"`
	Label    string `json:"label"`
	Region   string `json:"region"`
	Hostname string `json:"hostname"`
	IPv4     string `json:"ipv4"`
	IPv6     string `json:"ipv6"`
	// FrontendSubnet is set if its own addresses are in a VPC.
	FrontendSubnet int `json:"frontend_vpc_subnet_id"`
}

// Attachment ties a NodeBalancer to a VPC subnet. linodego's own type lacks the purpose.
type Attachment struct {
	ID     int `json:"id"`
	VPC    int `json:"vpc_id"`
	Subnet int `json:"subnet_id"`
	// Purpose is "frontend" or "backend". It is empty where the API has no frontends.
	Purpose string `json:"purpose"`
}

// Balancers lists the account's NodeBalancers.
func (c *Client) Balancers(ctx context.Context) ([]Balancer, error) {
	return list(ctx, "NodeBalancers", pagesOf[Balancer](c, "nodebalancers"))
}

// BalancersOf lists the NodeBalancers that have a Linode as a backend.
func (c *Client) BalancersOf(ctx context.Context, instance int) ([]Balancer, error) {
	path := fmt.Sprintf("linode/instances/%d/nodebalancers", instance)
	return list(ctx, fmt.Sprintf("the NodeBalancers of Linode %d", instance), pagesOf[Balancer](c, path))
}

// Subnets lists a VPC's subnets, each with the NodeBalancers that are attached to it.
func (c *Client) Subnets(ctx context.Context, vpc int) ([]linodego.VPCSubnet, error) {
	return list(ctx, fmt.Sprintf("the subnets of VPC %d", vpc), func(ctx context.Context, page *linodego.ListOptions) ([]linodego.VPCSubnet, error) {
		return c.api.ListVPCSubnets(ctx, vpc, page)
	})
}

// Configs lists a NodeBalancer's configs. The API refuses any filter on them,
// and on backends.
func (c *Client) Configs(ctx context.Context, balancer int) ([]linodego.NodeBalancerConfig, error) {
	return list(ctx, fmt.Sprintf("the configs of NodeBalancer %d", balancer), func(ctx context.Context, page *linodego.ListOptions) ([]linodego.NodeBalancerConfig, error) {
		return c.api.ListNodeBalancerConfigs(ctx, balancer, page)
	})
}

// Attachments lists a NodeBalancer's subnets, for its frontend and its backends.
func (c *Client) Attachments(ctx context.Context, balancer int) ([]Attachment, error) {
	path := fmt.Sprintf("nodebalancers/%d/vpcs", balancer)
	return list(ctx, fmt.Sprintf("the VPCs of NodeBalancer %d", balancer), pagesOf[Attachment](c, path))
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
