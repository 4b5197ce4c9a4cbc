package ccm

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	simccm "github.com/tidyscale/tidyscale/internal/sim/ccm"
)

// The options of Hetzner's CCM that scenarios set.
const (
	hcloudUsePrivateIP = "HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP"
	hcloudCacheMaxAge  = "HCLOUD_SERVER_CACHE_MAX_AGE"
	// hcloudRoutePeriod also stops it from syncing routes when Nodes change.
	hcloudRoutePeriod = "--route-reconciliation-period"
)

// wrongClusterCIDR is the default of Hetzner's chart, in a cluster that has
// k3s's pod range. The CCM then adds routes and never removes one.
var wrongClusterCIDR = netip.MustParsePrefix("10.244.0.0/16")

func init() {
	clouds["hetzner"] = cloud{
		world: func(layout sim.Layout) sim.World { return hetznersim.NewWorld(layout) },
		ccm: func(world sim.World, settings ccmSettings) simccm.Config {
			// One that is not set parses as zero, which is the default.
			cacheMaxAge, _ := time.ParseDuration(settings.options[hcloudCacheMaxAge])
			routePeriod, _ := time.ParseDuration(settings.options[hcloudRoutePeriod])
			return world.(*hetznersim.World).CCM(hetznersim.CCMSettings{
				UsePrivateIP: settings.options[hcloudUsePrivateIP] == "true", CacheMaxAge: cacheMaxAge, RoutePeriod: routePeriod,
			})
		},
	}
}

func (s *scene) hetzner() *hetznersim.World { return s.World.(*hetznersim.World) }

// hetznerActions counts tidyscale's requests for an action, such as add_target.
func (s *scene) hetznerActions(command string) (count int) {
	for _, request := range s.wire.Requests() {
		if request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/actions/"+command) {
			count++
		}
	}
	return count
}
