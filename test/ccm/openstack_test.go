package ccm

import (
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/occm"
	"github.com/tidyscale/tidyscale/internal/sim"
	simccm "github.com/tidyscale/tidyscale/internal/sim/ccm"
)

func init() {
	clouds["openstack"] = cloud{
		world: func(layout sim.Layout) sim.World { return openstacksim.NewWorld(layout) },
		ccm: func(world sim.World, _ ccmSettings) simccm.Config {
			client, _ := openstacksim.Connect(nil, world)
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
