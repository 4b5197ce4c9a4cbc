package ccm

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	defaultRoutePeriod = 10 * time.Second
	// routeSpacing is the least time between two syncs that Node changes start.
	routeSpacing = 10 * time.Second
	// informerResync is the only timer of a controller that goes by Node changes.
	informerResync = 12 * time.Hour
)

// runRoutes is the route controller.
func (c *CCM) runRoutes(ctx context.Context) {
	if c.RoutesOnNodeChange {
		c.syncRoutesOnChange(ctx)
		return
	}
	for running := true; running; running = retry.Wait(ctx, cmp.Or(c.RoutePeriod, defaultRoutePeriod), nil) {
		_ = c.syncRoutes() // The next period tries again.
	}
}

func (c *CCM) syncRoutesOnChange(ctx context.Context) {
	due := newSignal()
	c.controllers.Go(func() {
		watchNodes(ctx, c.Cluster, func(before, now *machine.Nodes) {
			if nodesDiffer(before, now, affectsRoutes) {
				due.raise()
			}
		})
	})
	for {
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-time.After(informerResync):
		}
		if c.syncRoutes() != nil {
			due.raise()
		}
		retry.Wait(ctx, routeSpacing, nil)
	}
}

func affectsRoutes(old, node *machine.Node) bool {
	sameAddresses := slices.Equal(old.InternalIPs, node.InternalIPs) && slices.Equal(old.ExternalIPs, node.ExternalIPs)
	return !sameAddresses || !slices.Equal(old.PodCIDRs, node.PodCIDRs)
}

// syncRoutes fails only if the table can't be read. The real controller logs a
// failed change and does not retry it.
func (c *CCM) syncRoutes() error {
	nodes, _ := c.Cluster.Nodes() // An informer serves its cache during an outage.
	routes, err := c.Routes.List(nodes.All())
	if err != nil {
		return err
	}
	for _, route := range routes {
		node := nodes.Named(route.Node)
		needed := node != nil && slices.Contains(node.PodCIDRs, route.Destination)
		if !needed && c.ClusterCIDR.Overlaps(route.Destination) {
			_ = c.Routes.Delete(route)
		}
	}
	for _, node := range nodes.All() {
		for _, podCIDR := range node.PodCIDRs {
			if !hasRoute(routes, node, podCIDR) {
				_ = c.Routes.Create(node, podCIDR)
			}
		}
		// The Node gets its condition whether its route was made or not.
		if !node.Routed {
			c.Cluster.Edit(node.Name, func(n *machine.Node) { n.Routed = true })
		}
	}
	return nil
}

func hasRoute(routes []Route, node *machine.Node, podCIDR netip.Prefix) bool {
	return slices.ContainsFunc(routes, func(r Route) bool { return r.Node == node.Name && r.Destination == podCIDR })
}

// signal is a work queue with one key: many raises before a receive are one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
