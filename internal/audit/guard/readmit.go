package guard

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Readmit gives Nodes whose drain was called off every backend that the CCM would
// give them. No CCM syncs when a taint is lifted. It undoes tidyscale's own doing,
// so the guard's mode plays no part. A Service's annotation does.
func (g *Guard) Readmit(ctx context.Context, nodes []*machine.Node) error {
	r, err := read(ctx, g.cfg.Cloud, g.cfg.Cluster, g.cfg.Departing, g.latest.Load())
	if err != nil {
		return err
	}
	var services errgroup.Group
	for _, s := range r.subjects {
		if s.allowed != cleanup.Enforce {
			continue
		}
		var attempts []attempt
		for _, d := range r.missingBackends(s.Balancer) {
			if d.backend != nil && slices.ContainsFunc(nodes, func(n *machine.Node) bool { return n.UID == d.host.Node.UID }) {
				attempts = append(attempts, attempt{defect: d, aim: added})
			}
		}
		services.Go(func() error {
			g.addAll(ctx, r, s.Service, attempts)
			// A refusal for good has had its Event.
			if i := slices.IndexFunc(attempts, attempt.mayWorkLater); i >= 0 {
				return attempts[i].err
			}
			return nil
		})
	}
	return services.Wait()
}
