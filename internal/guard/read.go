package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/census"
)

// reading is one complete read of Kubernetes and the cloud.
type reading struct {
	began     time.Time
	took      time.Duration
	census    *census.Census
	hosts     []cleanup.Host // those that may be given a backend
	balancers []cleanup.Balancer
}

func (g *Guard) read(ctx context.Context) (reading, error) {
	r := reading{began: time.Now()}
	services, err := g.cfg.Cluster.Services(ctx)
	if err != nil {
		return r, fmt.Errorf("listing Services: %w", err)
	}
	if services = census.Managed(services); len(services) == 0 {
		return r, nil
	}
	nodes, err := g.cfg.Cluster.CurrentNodes(ctx)
	if err != nil {
		return r, fmt.Errorf("reading Nodes: %w", err)
	}
	if len(nodes.All()) == 0 {
		return r, errors.New("no Nodes are listed")
	}
	if r.census, err = census.Take(ctx, g.cfg.Cloud, nodes, g.cfg.Departing); err != nil {
		return r, err
	}
	for _, h := range r.census.Hosts {
		if eligible(h.Node) && !r.census.Departing(h.Machine.ID) {
			r.hosts = append(r.hosts, h)
		}
	}
	if r.balancers, err = g.cfg.Cloud.Balancers.Serving(ctx, services, r.hosts); err != nil {
		return r, fmt.Errorf("reading load balancers: %w", err)
	}
	var targets []census.Target
	for _, b := range r.balancers {
		for _, backend := range b.Backends {
			if r.census.Local(backend) {
				targets = append(targets, census.OfBackend(backend))
			}
		}
	}
	if err := r.census.Probe(ctx, targets, g.census); err != nil {
		return r, err
	}
	g.census, r.took = r.census, time.Since(r.began)
	return r, nil
}
