package linode

import (
	"context"
	"fmt"
	"slices"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	lke "github.com/tidyscale/tidyscale/nodegroups/linode"
)

// doctor runs the read-only checks of an account.
type doctor struct {
	settings *Settings
	client   *linodeclient.Client
	cluster  *lke.Cluster
}

func (d doctor) run(ctx context.Context) []cloudprovider.Finding {
	findings := []cloudprovider.Finding{
		readable(ctx, "Linodes", "linodes:read_only", d.client.Instances),
		readable(ctx, "VPC addresses", "ips:read_only", d.client.VPCAddresses),
		readable(ctx, "NodeBalancers", "nodebalancers:read_write", d.client.Balancers),
	}
	if d.settings.Cluster == 0 {
		return findings
	}
	var pools []linodego.LKENodePool
	listed := readable(ctx, "LKE pools", "lke:read_write", func(ctx context.Context) (_ []linodego.LKENodePool, err error) {
		pools, err = d.client.Pools(ctx, d.settings.Cluster)
		return pools, err
	})
	if listed.Severity != cloudprovider.OK {
		listed.Fix += " Check the cluster id."
		return append(findings, listed)
	}
	findings = append(findings, listed)
	for _, group := range d.settings.Groups {
		findings = append(findings, d.pool(ctx, group, pools))
	}
	if d.settings.OneNodePools != nil {
		findings = append(findings, d.leftOut(pools)...)
	}
	return findings
}

func readable[T any](ctx context.Context, what, scope string, list func(context.Context) ([]T, error)) cloudprovider.Finding {
	entries, err := list(ctx)
	if err != nil {
		return cloudprovider.Finding{Check: what, Severity: cloudprovider.Failure, Message: err.Error(), Fix: "The token needs the scope " + scope + "."}
	}
	return cloudprovider.Finding{Check: what, Severity: cloudprovider.OK, Message: fmt.Sprintf("read %d", len(entries))}
}

func (d doctor) pool(ctx context.Context, group Group, pools []linodego.LKENodePool) cloudprovider.Finding {
	finding := func(severity cloudprovider.Severity, fix, format string, args ...any) cloudprovider.Finding {
		return cloudprovider.Finding{Check: "pool of " + group.Name, Severity: severity, Message: fmt.Sprintf(format, args...), Fix: fix}
	}
	i := slices.IndexFunc(pools, func(pool linodego.LKENodePool) bool { return pool.ID == group.Pool })
	switch {
	case i < 0:
		return finding(cloudprovider.Failure, fmt.Sprintf("Take the id from `linode-cli lke pools-list %d`.", d.settings.Cluster), "the cluster has no pool %d", group.Pool)
	case pools[i].Autoscaler.Enabled:
		return finding(cloudprovider.Failure, "Turn LKE's autoscaler off for this pool.", "pool %d has LKE's own autoscaler on", group.Pool)
	case group.Min == 0:
		if allowed, err := d.cluster.CanEmptyPools(ctx); err == nil && !allowed {
			return finding(cloudprovider.Warning, "Set min to 1.", "min is 0, but pool %d can't lose its last node outside LKE Enterprise", group.Pool)
		}
	}
	return finding(cloudprovider.OK, "", "pool %d has %d nodes of %s", group.Pool, pools[i].Count, pools[i].Type)
}

// leftOut names the pools that nothing scales and nothing excludes.
func (d doctor) leftOut(pools []linodego.LKENodePool) []cloudprovider.Finding {
	var findings []cloudprovider.Finding
	excluded := d.settings.excluded()
	for _, pool := range pools {
		scaledByUs := pool.Count == 1 && !pool.Autoscaler.Enabled
		if scaledByUs || slices.Contains(excluded, pool.ID) {
			continue
		}
		reason := fmt.Sprintf("%d nodes", pool.Count)
		if pool.Autoscaler.Enabled {
			reason = "LKE's own autoscaler on"
		}
		findings = append(findings, cloudprovider.Finding{
			Check: "one-node pools", Severity: cloudprovider.Warning,
			Message: fmt.Sprintf("pool %d has %s, so it is in no group", pool.ID, reason),
			Fix:     "Make it a group of its own, or exclude it.",
		})
	}
	return findings
}
