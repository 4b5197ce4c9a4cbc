package hetznersim

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/ccm"
)

const defaultCacheMaxAge = 10 * time.Second

// CCMSettings are the settings of Hetzner's cloud controller manager (CCM).
// The zero value is its Helm chart's, with networking on.
type CCMSettings struct {
	// UsePrivateIP is HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP.
	UsePrivateIP bool
	// CacheMaxAge is HCLOUD_SERVER_CACHE_MAX_AGE.
	CacheMaxAge time.Duration
	// RoutePeriod syncs the routes on a timer, and not when Nodes change.
	RoutePeriod time.Duration
}

// CCM returns the cloud's side of a CCM with the habits of release 1.35. Like
// the real one it uses the SDK as it comes, so it takes locks, polls actions
// twice a second and spends the project's request budget.
func (c *Cloud) CCM(settings CCMSettings) ccm.Config {
	api := ccmClient{hcloud.NewClient(
		hcloud.WithEndpoint(sim.URL), hcloud.WithToken(Token), hcloud.WithHTTPClient(&http.Client{Transport: sim.NewWire(c)}),
	)}
	return ccm.Config{
		LoadBalancers:      ccmBalancers{api: api, usePrivateIP: settings.UsePrivateIP},
		Routes:             &ccmRoutes{api: api, cacheMaxAge: cmp.Or(settings.CacheMaxAge, defaultCacheMaxAge)},
		RoutePeriod:        settings.RoutePeriod,
		RoutesOnNodeChange: settings.RoutePeriod == 0,
	}
}

type ccmClient struct{ *hcloud.Client }

// await takes the results of a request that starts an action.
func (c ccmClient) await(action *hcloud.Action, _ *hcloud.Response, err error) error {
	if err != nil {
		return err
	}
	return c.Action.WaitFor(context.Background(), action)
}
