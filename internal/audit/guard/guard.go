// Package guard compares each LoadBalancer Service with its load balancer, and
// reports or repairs what is missing. A cloud controller manager (CCM) syncs
// only when something changes in Kubernetes, so damage in the cloud otherwise
// stays.
//
// What happens in the cluster (watch.go) sets the time of the next check
// (schedule.go). A check reads (read.go), compares (compare.go), decides
// (decide.go) and starts repairs (repair.go). The guard only ever adds:
// removing is for cleanup and the sweep.
package guard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Cluster is what the guard asks of Kubernetes.
type Cluster interface {
	Nodes() (*machine.Nodes, error)
	CurrentNodes(ctx context.Context) (*machine.Nodes, error)
	NodesChanged() <-chan struct{}
	Services(ctx context.Context) ([]*corev1.Service, error)
	Service(ctx context.Context, namespace, name string) (*corev1.Service, error)
	Annotate(ctx context.Context, service *corev1.Service, key, value string) error
	WatchServices(ctx context.Context, changed func(*corev1.Service)) error
	WatchSyncs(ctx context.Context, reported func(*corev1.Event)) error
}

// Config is what a Guard needs.
type Config struct {
	Cloud cleanup.Cloud
	// Cluster is nil without Kubernetes, and then the guard is off.
	Cluster  Cluster
	Settings Settings
	// Departing says which machines are being deleted. It may be nil.
	Departing func(machineID string) bool
	// DeparturesKnown is false while Departing may be wrong. It may be nil.
	DeparturesKnown func() bool
	// StillServing says which tainted Nodes must stay in their load balancers. It may be nil.
	StillServing func(*machine.Node) bool
	// FoundElsewhere says whether a Service's load balancer is in another
	// account. It may be nil.
	FoundElsewhere func(service types.UID) bool
	Events         event.Sink
}

// Guard watches over the load balancers of one account.
type Guard struct {
	cfg      Config
	status   atomic.Pointer[Status]
	latest   atomic.Pointer[reading]
	schedule *schedule
	syncs    syncReports
	writes   interlock
	// additions holds those that are under way, by the backend's key.
	additions singleflight.Group
	// checked wakes the prevention of wipes after each reading.
	checked chan struct{}
	// finished brings each repair's results back to the loop.
	finished chan []attempt
	tasks    sync.WaitGroup

	// The rest belongs to the loop, and lasts from one Run to the next.
	ledgers map[serviceID]*ledger
	outages map[Kind]int
	// activity is when anyone else was last seen changing a load balancer.
	activity time.Time
	// failures paces the checks while they fail, which began at failingSince.
	failures     retry.State
	failingSince time.Time
}

// New makes no request.
func New(cfg Config) *Guard {
	cfg.Settings = cfg.Settings.withDefaults()
	if cfg.Cluster == nil || cfg.Cloud.Balancers == nil {
		cfg.Settings.Mode = cleanup.Off
	}
	if cfg.Departing == nil {
		cfg.Departing = func(string) bool { return false }
	}
	if cfg.DeparturesKnown == nil {
		cfg.DeparturesKnown = func() bool { return true }
	}
	if cfg.StillServing == nil {
		cfg.StillServing = func(*machine.Node) bool { return false }
	}
	if cfg.FoundElsewhere == nil {
		cfg.FoundElsewhere = func(types.UID) bool { return false }
	}
	g := &Guard{
		cfg: cfg, schedule: newSchedule(cfg.Settings),
		checked: make(chan struct{}, 1), finished: make(chan []attempt),
		ledgers: map[serviceID]*ledger{}, outages: map[Kind]int{},
	}
	g.standDown()
	return g
}

// Status returns what the guard last saw. The caller must not change it.
func (g *Guard) Status() Status { return *g.status.Load() }

// Found reports whether the latest check found a Service's load balancer.
func (g *Guard) Found(service types.UID) bool { return g.latest.Load().found(service) }

// Run checks until ctx ends, and returns at once if the guard is off. It may be
// called again after it has returned.
func (g *Guard) Run(ctx context.Context) {
	if g.cfg.Settings.Mode == cleanup.Off {
		return
	}
	ctx = budget.With(ctx, budget.Background)
	defer g.standDown()
	defer g.tasks.Wait()
	g.schedule.start()
	for _, task := range []func(context.Context){g.watchNodes, g.watchServices, g.watchSyncs, g.pollRules, g.preventWipes} {
		g.tasks.Go(func() { task(ctx) })
	}
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-g.schedule.changed:
		case attempts := <-g.finished:
			g.conclude(attempts)
		case <-time.After(time.Until(g.schedule.next())):
			g.check(ctx)
		}
	}
}

// standDown forgets what was seen, which another leader may outdate, and keeps
// the counts of repairs.
func (g *Guard) standDown() {
	for _, l := range g.ledgers {
		l.interrupt()
		for _, r := range l.records {
			r.underWay = false
		}
	}
	g.failures = retry.State{}
	g.latest.Store(&reading{})
	g.status.Store(&Status{Cloud: g.cfg.Cloud.Name, Mode: g.cfg.Settings.Mode})
}

// signal leaves a wake-up in a channel that has room for one.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
