// Package linode scales the node groups of an LKE cluster. A group is either
// one pool, or all the one-node pools of a Linode type, which is how the
// autoscaler's built-in provider arranges a cluster.
package linode

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// Cluster is an LKE cluster, from which its groups' drivers are made.
type Cluster struct {
	client *linodeclient.Client
	id     int

	described  memo[int, *linodego.LKECluster]
	enterprise memo[int, bool]
	types      memo[string, *linodego.LinodeType]
}

// NewCluster makes no request.
func NewCluster(client *linodeclient.Client, id int) *Cluster {
	return &Cluster{client: client, id: id}
}

// CanEmptyPools reports whether a pool of this cluster may lose its last node.
func (c *Cluster) CanEmptyPools(ctx context.Context) (bool, error) {
	return c.isEnterprise(ctx)
}

func (c *Cluster) isEnterprise(ctx context.Context) (bool, error) {
	enterprise, err := c.enterprise.get(ctx, c.id, c.client.IsEnterprise)
	return enterprise, misnamed(err, "cluster id")
}

// newPool adds what LKE Enterprise requires of a new pool.
func (c *Cluster) newPool(ctx context.Context, pool linodego.LKENodePoolCreateOptions) (linodego.LKENodePoolCreateOptions, error) {
	enterprise, err := c.isEnterprise(ctx)
	if !enterprise {
		return pool, err
	}
	// An upgrade changes the version, so it is read afresh.
	cluster, err := c.client.Cluster(ctx, c.id)
	if err != nil {
		return pool, misnamed(err, "cluster id")
	}
	// With this strategy LKE replaces no node until someone asks it to.
	pool.K8sVersion, pool.UpdateStrategy = &cluster.K8sVersion, new(linodego.LKENodePoolOnRecycle)
	return pool, nil
}

func (c *Cluster) describe(ctx context.Context) (*linodego.LKECluster, error) {
	cluster, err := c.described.get(ctx, c.id, c.client.Cluster)
	return cluster, misnamed(err, "cluster id")
}

func (c *Cluster) pools(ctx context.Context) ([]linodego.LKENodePool, error) {
	pools, err := c.client.Pools(ctx, c.id)
	return pools, misnamed(err, "cluster id")
}

// account makes each list once at most, so that the pools of one survey share it.
func (c *Cluster) account(ctx context.Context) account {
	return account{
		instances: sync.OnceValues(func() ([]linodego.Instance, error) { return c.client.Instances(ctx) }),
		pools:     sync.OnceValues(func() ([]linodego.LKENodePool, error) { return c.pools(ctx) }),
	}
}

// namePrefix begins the name of each Node of the cluster, and of its Linode.
func (c *Cluster) namePrefix() string { return fmt.Sprintf("lke%d-", c.id) }

func (c *Cluster) nodeName(nodeID string) string {
	return c.namePrefix() + strings.TrimPrefix(nodeID, c.namePrefix())
}

// misnamed turns "not found" for something that the settings name into an
// error for a person, lest anyone conclude that its machines are gone.
func misnamed(err error, setting string) error {
	if fault.Is(err, fault.NotFound) {
		return fault.Errorf(fault.Permanent, "%w: check the %s, and that the token is of the same account", err, setting)
	}
	return err
}

// memo keeps successful reads of things that don't change.
type memo[K comparable, V any] struct {
	known sync.Map
}

func (m *memo[K, V]) get(ctx context.Context, key K, read func(context.Context, K) (V, error)) (V, error) {
	if value, ok := m.known.Load(key); ok {
		return value.(V), nil
	}
	value, err := read(ctx, key)
	if err == nil {
		m.known.Store(key, value)
	}
	return value, err
}
