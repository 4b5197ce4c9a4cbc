// Package guard compares each LoadBalancer Service with its load balancer, and
// reports or repairs what is missing. Cloud controller managers sync only when
// something changes in Kubernetes, so damage in the cloud otherwise stays.
//
// A check reads (read.go), compares (compare.go), decides (decide.go) and acts
// (repair.go). The guard only ever adds: removing is for cleanup and the sweep.
package guard

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/budget"
	"github.com/tidyscale/tidyscale/internal/census"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// glanceEvery is how often the Node cache is looked at, which costs no request.
	glanceEvery = 5 * time.Second
	// failuresToTell keeps a passing error out of the Events.
	failuresToTell = 2
)

// Cluster is what the guard asks of Kubernetes.
type Cluster interface {
	Nodes() (*machine.Nodes, error)
	CurrentNodes(ctx context.Context) (*machine.Nodes, error)
	Services(ctx context.Context) ([]*corev1.Service, error)
	Service(ctx context.Context, namespace, name string) (*corev1.Service, error)
	Annotate(ctx context.Context, service *corev1.Service, key, value string) error
}

// Config is what a Guard needs.
type Config struct {
	Cloud cleanup.Cloud
	// Cluster is nil without Kubernetes, and then the guard is off.
	Cluster  Cluster
	Settings Settings
	// Departing says which machines are being deleted. It may be nil.
	Departing func(machineID string) bool
	Events    event.Sink
}

// Guard watches over the load balancers of one account.
type Guard struct {
	cfg    Config
	status atomic.Pointer[Status]

	// The rest belongs to Run, and lasts from one call to the next.
	ledgers    map[serviceID]ledger
	census     *census.Census
	nodes      *machine.Nodes
	membership time.Time // when a Node last came or went
	failures   int
}

// New makes no request.
func New(cfg Config) *Guard {
	cfg.Settings = cfg.Settings.withDefaults()
	if cfg.Cluster == nil || cfg.Cloud.Balancers == nil {
		cfg.Settings.Mode = cleanup.Off
	}
	g := &Guard{cfg: cfg, ledgers: map[serviceID]ledger{}}
	g.status.Store(&Status{Cloud: cfg.Cloud.Name, Mode: cfg.Settings.Mode})
	return g
}

// Status returns what the guard last saw. The caller must not change it.
func (g *Guard) Status() Status { return *g.status.Load() }

// Run checks until ctx ends, and returns at once if the guard is off. It may be
// called again after it has returned.
func (g *Guard) Run(ctx context.Context) {
	settings := g.cfg.Settings
	if settings.Mode == cleanup.Off {
		return
	}
	ctx = budget.With(ctx, budget.Background)
	defer g.standDown()
	glance := time.NewTicker(min(glanceEvery, settings.AlertInterval))
	defer glance.Stop()

	// A Node may have come or gone just before this term, so it starts alert.
	changed, unsettled := time.Now(), false
	var checked time.Time
	for {
		if g.nodesChanged() {
			changed = time.Now()
		}
		interval := settings.Interval
		if unsettled || checked.Before(changed.Add(settings.AlertFor)) {
			interval = settings.AlertInterval
		}
		if time.Since(checked) >= interval {
			var err error
			if unsettled, err = g.check(ctx); ctx.Err() != nil {
				return
			}
			g.noteFailure(err)
			// One failure is tried again soon; a lasting one doesn't drain the budget.
			unsettled = unsettled || g.failures == 1
			checked = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-glance.C:
		}
	}
}

// standDown forgets sightings, which another leader may outdate, and keeps the
// counts of repairs.
func (g *Guard) standDown() {
	for _, l := range g.ledgers {
		l.interrupt()
	}
	g.status.Store(&Status{Cloud: g.cfg.Cloud.Name, Mode: g.cfg.Settings.Mode})
}

// nodesChanged reports whether a Node came, went or turned Ready since the last call.
func (g *Guard) nodesChanged() bool {
	now, err := g.cfg.Cluster.Nodes()
	if err != nil || now == g.nodes {
		return false
	}
	before := g.nodes
	g.nodes = now
	if !slices.EqualFunc(before.All(), now.All(), func(a, b *machine.Node) bool { return a.Name == b.Name && a.UID == b.UID }) {
		g.membership = time.Now()
		return true
	}
	// The two lists have the same Nodes in the same order.
	for i, is := range now.All() {
		if eligible(is) && !eligible(before.All()[i]) {
			return true
		}
	}
	return false
}

func (g *Guard) noteFailure(err error) {
	if err == nil {
		g.failures = 0
		return
	}
	status := g.Status()
	status.Error = err.Error()
	g.status.Store(&status)
	if g.failures++; g.failures >= failuresToTell {
		g.cfg.Events(event.Event{
			Reason: event.BalancerUnchecked, Warning: true, Cloud: g.cfg.Cloud.Name,
			Message: fmt.Sprintf("Load balancers are not being checked: %v", err),
		})
	}
}
