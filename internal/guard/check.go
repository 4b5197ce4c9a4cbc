package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/census"
)

// serviceID tells a Service from an earlier one of the same name.
type serviceID struct {
	namespace, name string
	uid             types.UID
}

// reading is one complete read of Kubernetes and the cloud.
type reading struct {
	began     time.Time
	took      time.Duration
	census    *census.Census
	hosts     []cleanup.Host // those that may be given a backend
	balancers []cleanup.Balancer
}

// job is what one check has decided about one Service.
type job struct {
	id       serviceID
	balancer cleanup.Balancer
	plan     plan
}

// check reads, compares and acts once. It reports whether a fault awaits its
// next step.
func (g *Guard) check(ctx context.Context) (unsettled bool, err error) {
	r, err := g.read(ctx)
	if err != nil {
		return false, err
	}
	status := Status{Cloud: g.cfg.Cloud.Name, Mode: g.cfg.Settings.Mode, Checked: r.began}
	var jobs []job
	for i, allowed := range census.Allowed(r.balancers) {
		b, mode := r.balancers[i], census.Lower(allowed, g.cfg.Settings.Mode)
		if mode == cleanup.Off {
			continue
		}
		id := serviceID{b.Service.Namespace, b.Service.Name, b.Service.UID}
		if g.ledgers[id] == nil {
			g.ledgers[id] = ledger{}
		}
		next := g.ledgers[id].decide(compare(b, r.census, r.hosts), terms{
			now: r.began, membership: g.membership,
			enforce: mode == cleanup.Enforce, maxRepairs: g.cfg.Settings.MaxRepairs,
			resumed: b.Service.Annotations[ResyncAnnotation] == resume,
		})
		jobs = append(jobs, job{id, b, next})
	}
	// A load balancer that keeps an addition waiting can outlast the reading, so
	// the Services take turns at going first.
	for _, j := range slices.SortedStableFunc(slices.Values(jobs), func(a, b job) int { return a.plan.tried().Compare(b.plan.tried()) }) {
		g.carryOut(ctx, r, j.balancer, j.plan)
	}
	compared := map[serviceID]bool{}
	for _, j := range jobs {
		unsettled = unsettled || j.plan.unsettled
		compared[j.id] = true
		status.Balancers++
		status.Faults = append(status.Faults, g.ledgers[j.id].faults(j.id)...)
	}
	// A Service that drops out of sight for a while keeps its counts.
	maps.DeleteFunc(g.ledgers, func(id serviceID, l ledger) bool {
		if !compared[id] {
			l.interrupt()
		}
		l.forget(r.began)
		return len(l) == 0
	})
	g.status.Store(&status)
	return unsettled, nil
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
