// Package ccm is a cloud controller manager (CCM) in memory. Its service, route
// and node controllers act when those of k8s.io/cloud-provider do and at no
// other time, so what a real CCM leaves broken stays broken here.
//
// It reads the time from package time, and so runs in a [testing/synctest] bubble.
package ccm

import (
	"context"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
)

// Machines is a cloud's inventory. A [sim.World] is one.
type Machines interface {
	Servers() []sim.Server
}

// LoadBalancers is a cloud's side of the service controller. The Nodes are
// those that the controller wants, Ready or not. A call may take time, and an
// Ensure may overlap an Update.
type LoadBalancers interface {
	// Ensure is called for a new or changed Service, at a start, and to retry.
	Ensure(service *corev1.Service, nodes []*machine.Node) error
	// Update is called when the set of Nodes has changed.
	Update(service *corev1.Service, nodes []*machine.Node) error
}

// Routes is a cloud's side of the route controller.
type Routes interface {
	// List returns the route table. It is given all Nodes, for a cloud that
	// finds a gateway's Node by its address.
	List(nodes []*machine.Node) ([]Route, error)
	Create(node *machine.Node, podCIDR netip.Prefix) error
	Delete(route Route) error
}

// Route is a route as a cloud reports it to the route controller.
type Route struct {
	sim.Route
	// Node is the name of the machine that has the gateway, or empty if none has.
	Node string
}

// Config is a CCM's cloud and flags.
type Config struct {
	Cluster  *cluster.Cluster
	Machines Machines
	// Initialize may add what this cloud's CCM gives a new Node besides its
	// provider ID and the server's annotations. It must not change a map or a
	// slice in place.
	Initialize func(sim.Server, *machine.Node)

	// LoadBalancers is nil to run no service controller.
	LoadBalancers LoadBalancers
	// AnyLabelValueExcludes reads the exclusion label as releases before 0.34
	// do, for which even "false" excludes a Node.
	AnyLabelValueExcludes bool

	// Routes is nil to run no route controller.
	Routes Routes
	// ClusterCIDR is the --cluster-cidr flag: only routes in it are deleted.
	ClusterCIDR netip.Prefix
	// RoutePeriod is the time between two syncs of the routes: 10 s.
	RoutePeriod time.Duration
	// RoutesOnNodeChange syncs them when Nodes change, and not on a period.
	RoutesOnNodeChange bool
}

// CCM is a running process. One that is started again remembers nothing.
type CCM struct {
	Config
	cancel      context.CancelFunc
	controllers sync.WaitGroup
}

// Start runs the controllers until Stop.
func Start(config Config) *CCM {
	ctx, cancel := context.WithCancel(context.Background())
	c := &CCM{Config: config, cancel: cancel}
	c.controllers.Go(func() { c.initializeNodes(ctx) })
	c.controllers.Go(func() { c.deleteGoneNodes(ctx) })
	if c.LoadBalancers != nil {
		c.controllers.Go(func() { newServiceController(config).run(ctx) })
	}
	if c.Routes != nil {
		c.controllers.Go(func() { c.runRoutes(ctx) })
	}
	return c
}

// Stop returns when any call to the cloud has ended. It may be called again.
func (c *CCM) Stop() {
	c.cancel()
	c.controllers.Wait()
}
