package conformance

import (
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/hetzner"
	"github.com/tidyscale/tidyscale/internal/sim/linode"
	"github.com/tidyscale/tidyscale/internal/sim/openstack"
)

// suite is a set of tests.
type suite int

const (
	drivers suite = 1 << iota
	adapters
)

// clouds has a line for each driver, and for each way of reaching machines.
var clouds = []struct {
	name   string
	suites suite
	world  func(sim.Layout) sim.World
}{
	{"hetzner", drivers | adapters, func(l sim.Layout) sim.World { return hetzner.NewWorld(l) }},
	{"magnum", drivers | adapters, func(l sim.Layout) sim.World { return openstack.NewWorld(l) }},
	{"heat", drivers, newHeatWorld},
	{"linode", drivers | adapters, linodeWith(linode.Options{})},
	{"linode-enterprise", drivers | adapters, linodeWith(linode.Options{Enterprise: true, Reach: linode.ByVPC, Frontend: true, KeepsListing: true})},
	{"linode-one-node-pools", drivers, linodeWith(linode.Options{OneNodePools: true})},
	{"linode-ipv6", adapters, linodeWith(linode.Options{Reach: linode.ByIPv6, DropsBackends: true})},
}

func linodeWith(options linode.Options) func(sim.Layout) sim.World {
	return func(layout sim.Layout) sim.World { return linode.NewWorldWith(layout, options) }
}
