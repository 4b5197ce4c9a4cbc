package linodeclient

import (
	"context"
	"fmt"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// Cluster reads an LKE cluster.
func (c *Client) Cluster(ctx context.Context, id int) (*linodego.LKECluster, error) {
	return read(ctx, fmt.Sprintf("LKE cluster %d", id), func(ctx context.Context) (*linodego.LKECluster, error) {
		return c.api.GetLKECluster(ctx, id)
	})
}

// IsEnterprise reads a cluster's tier.
func (c *Client) IsEnterprise(ctx context.Context, id int) (bool, error) {
	cluster, err := read(ctx, fmt.Sprintf("the tier of LKE cluster %d", id), func(ctx context.Context) (*linodego.LKECluster, error) {
		return c.beta.GetLKECluster(ctx, id)
	})
	// An account or a proxy that is shut out of /v4beta can still have standard clusters.
	if code := fault.Code(err); code == "403" || code == "404" {
		cluster, err = c.Cluster(ctx, id)
	}
	return err == nil && cluster.Tier == "enterprise", err
}

// Pools lists a cluster's pools.
func (c *Client) Pools(ctx context.Context, cluster int) ([]linodego.LKENodePool, error) {
	return list(ctx, fmt.Sprintf("the pools of LKE cluster %d", cluster), func(ctx context.Context, page *linodego.ListOptions) ([]linodego.LKENodePool, error) {
		return c.api.ListLKENodePools(ctx, cluster, page)
	})
}

// Pool reads one pool.
func (c *Client) Pool(ctx context.Context, cluster, id int) (*linodego.LKENodePool, error) {
	return read(ctx, fmt.Sprintf("pool %d of LKE cluster %d", id, cluster), func(ctx context.Context) (*linodego.LKENodePool, error) {
		return c.api.GetLKENodePool(ctx, cluster, id)
	})
}

// GrowPool sends the count alone, so that it can't undo a change to the pool's
// labels, taints or tags. Below the present count, Linode would choose victims.
func (c *Client) GrowPool(ctx context.Context, cluster, id, count int) error {
	return write(ctx, fmt.Sprintf("growing pool %d to %d nodes", id, count), func(ctx context.Context) error {
		_, err := c.api.UpdateLKENodePool(ctx, cluster, id, linodego.LKENodePoolUpdateOptions{Count: count})
		return err
	})
}

// CreatePool adds a pool.
func (c *Client) CreatePool(ctx context.Context, cluster int, pool linodego.LKENodePoolCreateOptions) error {
	api := c.api
	if pool.K8sVersion != nil {
		api = c.beta
	}
	return write(ctx, "creating a pool of "+pool.Type, func(ctx context.Context) error {
		_, err := api.CreateLKENodePool(ctx, cluster, pool)
		return err
	})
}

// DeletePool deletes a pool and all of its nodes.
func (c *Client) DeletePool(ctx context.Context, cluster, id int) error {
	return write(ctx, fmt.Sprintf("deleting pool %d", id), func(ctx context.Context) error {
		return c.api.DeleteLKENodePool(ctx, cluster, id)
	})
}

// DeleteNode deletes one node and lowers the count of its pool.
func (c *Client) DeleteNode(ctx context.Context, cluster int, id string) error {
	return write(ctx, "deleting LKE node "+id, func(ctx context.Context) error {
		return c.api.DeleteLKENodePoolNode(ctx, cluster, id)
	})
}
