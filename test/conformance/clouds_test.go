package conformance

import (
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/linode"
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
	{"linode", drivers | adapters, linodeWith(linode.Options{})},
	{"linode-enterprise", drivers | adapters, linodeWith(linode.Options{Enterprise: true, Reach: linode.ByVPC, KeepsListing: true})},
	{"linode-one-node-pools", drivers, linodeWith(linode.Options{OneNodePools: true})},
	{"linode-ipv6", adapters, linodeWith(linode.Options{Reach: linode.ByIPv6, DropsBackends: true})},
}

func linodeWith(options linode.Options) func(sim.Layout) sim.World {
	return func(layout sim.Layout) sim.World { return linode.NewWorldWith(layout, options) }
}
