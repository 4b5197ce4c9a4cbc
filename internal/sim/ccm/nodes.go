package ccm

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
)

// nodeMonitorPeriod is the default of --node-monitor-period.
const nodeMonitorPeriod = 5 * time.Second

// watchNodes calls changed at once and after each change, as an informer
// would. before is nil the first time.
func watchNodes(ctx context.Context, c *cluster.Cluster, changed func(before, now *machine.Nodes)) {
	var before *machine.Nodes
	for {
		next := c.NodesChanged()
		if now, err := c.Nodes(); err == nil {
			changed(before, now)
			before = now
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
	}
}

// nodesDiffer reports whether a Node came or went, or changed in a way that matters.
func nodesDiffer(before, now *machine.Nodes, matters func(old, node *machine.Node) bool) bool {
	return !slices.EqualFunc(before.All(), now.All(), func(old, node *machine.Node) bool {
		return old.UID == node.UID && !matters(old, node)
	})
}

// initializeNodes is the node controller.
func (c *CCM) initializeNodes(ctx context.Context) {
	initialized := map[string]bool{}
	watchNodes(ctx, c.Cluster, func(_, now *machine.Nodes) {
		for _, node := range now.All() {
			if initialized[node.UID] {
				continue
			}
			if server, found := c.serverOf(node); found {
				initialized[node.UID] = true
				c.Cluster.Edit(node.Name, func(n *machine.Node) { c.initialize(server, n) })
			}
		}
	})
}

func (c *CCM) initialize(server sim.Server, node *machine.Node) {
	annotations := map[string]string{}
	maps.Copy(annotations, server.Annotations)
	maps.Copy(annotations, node.Annotations)
	node.ProviderID, node.Annotations, node.Uninitialized = server.ProviderID, annotations, false
	if len(node.InternalIPs) == 0 {
		node.InternalIPs = []netip.Addr{server.IP}
	}
	if c.Initialize != nil {
		c.Initialize(server, node)
	}
}

// deleteGoneNodes is the node lifecycle controller. It never asks the cloud
// about a Node that is Ready.
func (c *CCM) deleteGoneNodes(ctx context.Context) {
	for retry.Wait(ctx, nodeMonitorPeriod, nil) {
		for _, node := range c.Cluster.All() {
			if node.Ready {
				continue
			}
			if _, found := c.serverOf(node); !found {
				_ = c.Cluster.DeleteNode(ctx, node) // The next period tries again.
			}
		}
	}
}

// serverOf goes by provider ID, or by name for a Node that has none.
func (c *CCM) serverOf(node *machine.Node) (sim.Server, bool) {
	for _, server := range c.Machines.Servers() {
		byName := node.ProviderID == "" && server.Name == node.Name
		byID := node.ProviderID != "" && server.ProviderID == node.ProviderID
		if byName || byID {
			return server, true
		}
	}
	return sim.Server{}, false
}
