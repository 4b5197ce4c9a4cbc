package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Reader is the part of [Cluster] that a reading needs.
type Reader interface {
	CurrentNodes(ctx context.Context) (*machine.Nodes, error)
	Services(ctx context.Context) ([]*corev1.Service, error)
}

// reading is one complete read of Kubernetes and the cloud. It is never changed.
type reading struct {
	began    time.Time
	took     time.Duration
	services map[types.UID]*corev1.Service
	alive    *liveness.Snapshot
	// hosts are those that may be given a backend.
	hosts hostIndex
	// subjects are the Services that have not opted out.
	subjects []subject
}

// subject is a Service and its load balancer, whose ID is empty if none was found.
type subject struct {
	cleanup.Balancer
	// allowed is the highest mode that the Service's annotation permits.
	allowed cleanup.Mode
}

// read takes a reading. earlier spares it the questions that are settled for good.
func read(ctx context.Context, cloud cleanup.Cloud, cluster Reader, departing func(string) bool, earlier *reading) (*reading, error) {
	r := &reading{began: time.Now(), services: map[types.UID]*corev1.Service{}}
	services, err := cluster.Services(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing Services: %w", err)
	}
	services = liveness.Managed(services)
	if len(services) == 0 {
		return r, nil
	}
	for _, s := range services {
		r.services[s.UID] = s
	}
	nodes, err := cluster.CurrentNodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading Nodes: %w", err)
	}
	if len(nodes.All()) == 0 {
		return nil, errors.New("no Nodes are listed")
	}
	r.alive, err = liveness.Take(ctx, cloud, nodes, departing)
	if err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(r.alive.Hosts), func(h cleanup.Host) bool {
		return !wanted(h.Node) || r.alive.Departing(h.Machine.ID)
	})
	balancers, err := cloud.Balancers.Serving(ctx, services, hosts)
	if err != nil {
		return nil, fmt.Errorf("reading load balancers: %w", err)
	}
	if err := r.alive.Probe(ctx, localTargets(balancers, r.alive), earlier.alive); err != nil {
		return nil, err
	}
	r.hosts, r.subjects, r.took = indexHosts(hosts), subjectsOf(services, balancers), time.Since(r.began)
	return r, nil
}

func localTargets(balancers []cleanup.Balancer, c *liveness.Snapshot) []liveness.Target {
	var targets []liveness.Target
	for _, b := range balancers {
		for _, backend := range b.Backends {
			if target := liveness.OfBackend(backend); c.Local(backend) && !c.Lists(target) {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

func subjectsOf(services []*corev1.Service, balancers []cleanup.Balancer) []subject {
	for _, s := range services {
		if !slices.ContainsFunc(balancers, func(b cleanup.Balancer) bool { return b.Service.UID == s.UID }) {
			balancers = append(balancers, cleanup.Balancer{Service: s})
		}
	}
	var subjects []subject
	for i, allowed := range liveness.Allowed(balancers) {
		if allowed != cleanup.Off {
			// A reading is kept until the next, and needs no second copy of Backends.
			balancers[i].Wanted = lacking(balancers[i])
			subjects = append(subjects, subject{balancers[i], allowed})
		}
	}
	return subjects
}

// subject returns the zero subject for a Service that is not in the reading.
func (r *reading) subject(service types.UID) subject {
	if i := slices.IndexFunc(r.subjects, func(s subject) bool { return s.Service.UID == service }); i >= 0 {
		return r.subjects[i]
	}
	return subject{}
}

func (r *reading) found(service types.UID) bool { return r.subject(service).ID != "" }

// departingBackends returns a test for the backends of machines that cleanup is dealing with.
func (r *reading) departingBackends() func(cleanup.Backend) bool {
	var departing []cleanup.Host
	if r.alive != nil {
		departing = slices.DeleteFunc(slices.Clone(r.alive.Hosts), func(h cleanup.Host) bool { return !r.alive.Departing(h.Machine.ID) })
	}
	index := indexHosts(departing)
	return func(b cleanup.Backend) bool {
		_, found := index.find(b)
		return found
	}
}

// rules returns the firewall rules that were in place.
func (r *reading) rules() []cleanup.Rule {
	var rules []cleanup.Rule
	for _, s := range r.subjects {
		for _, rule := range s.Rules {
			if !slices.Contains(s.MissingRules, rule) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}
