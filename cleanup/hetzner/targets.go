package hetzner

import (
	"context"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
)

// privateIPSetting is the key in a Backend's Settings.
const privateIPSetting = "usePrivateIP"

// targetSettings are shared by all backends, and never changed. A map for each
// would take more memory than the rest of it.
var targetSettings = map[bool]map[string]string{
	false: {privateIPSetting: strconv.FormatBool(false)},
	true:  {privateIPSetting: strconv.FormatBool(true)},
}

// loadBalancer has backends in place of the SDK's Targets, each of which holds a
// whole, empty server.
type loadBalancer struct {
	*hcloud.LoadBalancer
	pool string
	// backends are the targets that name a server. Hetzner keeps label selectors up
	// to date by itself, and an IP target can't be a cloud server.
	backends []cleanup.Backend
	// others counts the rest. The CCM counts entries, so a label selector takes one
	// place whatever it selects.
	others int
}

func newLoadBalancer(raw *hcloud.LoadBalancer) *loadBalancer {
	lb := &loadBalancer{LoadBalancer: raw, pool: hetznerclient.FormatID(raw.ID), backends: make([]cleanup.Backend, 0, len(raw.Targets))}
	for _, t := range raw.Targets {
		if t.Type == hcloud.LoadBalancerTargetTypeServer && t.Server != nil && t.Server.Server != nil {
			lb.backends = append(lb.backends, lb.backend(hetznerclient.FormatID(t.Server.Server.ID), t.UsePrivateIP))
		}
	}
	lb.others = len(raw.Targets) - len(lb.backends)
	raw.Targets = nil
	return lb
}

func (lb *loadBalancer) backend(serverID string, private bool) cleanup.Backend {
	return cleanup.Backend{Balancer: lb.pool, BalancerName: lb.Name, Pool: lb.pool, MachineID: serverID, Settings: targetSettings[private]}
}

func isPrivate(backend cleanup.Backend) bool { return backend.Settings[privateIPSetting] == "true" }

func listBalancers(ctx context.Context, client *hetznerclient.Client) ([]*loadBalancer, error) {
	page := func(ctx context.Context, page hcloud.ListOpts) ([]*loadBalancer, *hcloud.Response, error) {
		raws, reply, err := client.API.LoadBalancer.List(ctx, hcloud.LoadBalancerListOpts{ListOpts: page})
		batch := make([]*loadBalancer, len(raws))
		for i, raw := range raws {
			batch[i] = newLoadBalancer(raw)
		}
		return batch, reply, err
	}
	id := func(lb *loadBalancer) int64 { return lb.ID }
	return pagedList[*loadBalancer]{what: "load balancers", page: page, id: id}.whole(ctx)
}
