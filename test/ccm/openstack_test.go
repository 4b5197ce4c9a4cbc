package ccm

import (
	"github.com/tidyscale/tidyscale/internal/sim"
	simccm "github.com/tidyscale/tidyscale/internal/sim/ccm"
	"github.com/tidyscale/tidyscale/internal/sim/openstack"
	"github.com/tidyscale/tidyscale/internal/sim/openstack/network"
	"github.com/tidyscale/tidyscale/internal/sim/openstack/occm"
)

func init() {
	clouds["openstack"] = cloud{
		world: func(layout sim.Layout) sim.World { return openstack.NewWorld(layout) },
		ccm: func(world sim.World, _ ccmSettings) simccm.Config {
			client, _ := openstack.Connect(nil, world)
			config, err := occm.New(client, occm.Settings{RouterID: network.RouterID, SubnetID: network.SubnetID})
			if err != nil {
				panic(err)
			}
			// The scenarios here expect a current release.
			config.AnyLabelValueExcludes = false
			return config
		},
	}
}
