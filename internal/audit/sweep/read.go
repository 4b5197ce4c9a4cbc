package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// reading is one complete read of Kubernetes and the cloud, judged.
type reading struct {
	began  time.Time
	nodes  *machine.Nodes
	tables []cleanup.RouteTable
	dead   []candidate
	// missing are the live Nodes' routes that are not there.
	missing    []liveness.MissingRoute
	usesRoutes bool
	// doubt says why nothing may rest on this reading. dead is then empty.
	doubt string
	notes []string
}

func (r reading) confirms(c candidate) bool {
	return slices.ContainsFunc(r.dead, func(d candidate) bool { return d.id() == c.id() })
}

// read takes what could be removed first and the signs of life after it, so a
// machine that arrives in between is seen as alive and never as missing.
func (s *Sweeper) read(ctx context.Context) (reading, error) {
	r := reading{began: time.Now(), notes: s.blindSpots()}
	var err error
	r.tables, err = s.readTables(ctx)
	if err != nil {
		return r, err
	}
	services, balancers, err := s.readBalancers(ctx)
	if err != nil {
		return r, err
	}
	r.notes = append(r.notes, unfoundNotes(services, balancers)...)
	// A missing route shows by the Nodes alone, and a dead one by the pod range.
	canJudgeRoutes := len(r.tables) > 0 && (s.cfg.Cluster != nil || len(s.cfg.PodCIDRs) > 0)
	if len(balancers) == 0 && !canJudgeRoutes {
		return r, nil
	}
	if s.cfg.Cluster != nil {
		r.nodes, err = s.cfg.Cluster.CurrentNodes(ctx)
		if err != nil {
			return r, fmt.Errorf("reading Nodes: %w", err)
		}
	}
	c, err := liveness.Take(ctx, s.cfg.Cloud, r.nodes, s.cfg.Departing)
	if err != nil {
		return r, err
	}

	routes, routeNotes := ownRoutes(r.tables, s.cfg.PodCIDRs, c)
	backends, backendNotes := ownBackends(balancers, c)
	own := slices.Concat(routes, backends)
	r.notes = slices.Concat(r.notes, routeNotes, backendNotes)
	targets := make([]liveness.Target, len(own))
	for i, cand := range own {
		targets[i] = cand.target
	}
	if err := c.Probe(ctx, targets, nil); err != nil {
		return r, err
	}
	r.doubt = c.Doubt()
	if r.doubt != "" {
		return r, nil
	}
	r.usesRoutes, r.missing = c.UsesRoutes(r.tables), c.MissingRoutes(r.tables)
	dead, deadNotes := deadAmong(own, c, r.tables)
	r.dead, r.notes = dead, append(r.notes, deadNotes...)
	return r, nil
}

func (s *Sweeper) readTables(ctx context.Context) ([]cleanup.RouteTable, error) {
	if s.cfg.Cloud.Router == nil || s.cfg.Modes[cleanup.RoutesHook] == cleanup.Off {
		return nil, nil
	}
	tables, err := s.cfg.Cloud.Router.Tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading routes: %w", err)
	}
	return tables, nil
}

func (s *Sweeper) readBalancers(ctx context.Context) ([]*corev1.Service, []cleanup.Balancer, error) {
	if s.cfg.Cloud.Balancers == nil || s.cfg.Cluster == nil || s.cfg.Modes[cleanup.BackendsHook] == cleanup.Off {
		return nil, nil, nil
	}
	services, err := s.cfg.Cluster.Services(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("listing Services: %w", err)
	}
	services = liveness.Managed(services)
	if len(services) == 0 {
		return nil, nil, nil
	}
	balancers, err := s.cfg.Cloud.Balancers.Serving(ctx, services, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("reading load balancers: %w", err)
	}
	return services, balancers, nil
}

// blindSpots says what the set-up keeps a sweep from doing, lest an empty
// report pass for a clean cloud.
func (s *Sweeper) blindSpots() []string {
	var notes []string
	if s.cfg.Cloud.Router != nil && len(s.cfg.PodCIDRs) == 0 {
		notes = append(notes, "Routes are not swept: give the cluster's pod range with --pod-cidr.")
	}
	if s.cfg.Cloud.Balancers != nil && s.cfg.Cluster == nil {
		notes = append(notes, "Load balancers are not swept: without Kubernetes, nothing shows which are this cluster's.")
	}
	for _, hook := range []string{cleanup.RoutesHook, cleanup.BackendsHook} {
		if mode := s.cfg.Modes[hook]; mode == cleanup.Off || mode == cleanup.Report {
			notes = append(notes, fmt.Sprintf("No %s are removed: that hook's mode is %s.", hook, mode))
		}
	}
	return notes
}
