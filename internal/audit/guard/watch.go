package guard

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

// nodeBatch lets a burst of Node changes share one comparison of snapshots.
const nodeBatch = 200 * time.Millisecond

func (g *Guard) watchNodes(ctx context.Context) {
	changed := g.cfg.Cluster.NodesChanged()
	// A stale snapshot does no harm here: each check reads the Nodes for itself.
	before, _ := g.cfg.Cluster.Nodes()
	for retry.Wait(ctx, g.cfg.Settings.Interval, changed) && retry.Wait(ctx, nodeBatch, nil) {
		changed = g.cfg.Cluster.NodesChanged()
		now, _ := g.cfg.Cluster.Nodes()
		g.noteNodes(compareNodes(before, now))
		before = now
	}
}

func (g *Guard) noteNodes(c nodeChanges) {
	_, hasFirewall := g.cfg.Cloud.Balancers.(cleanup.Firewall)
	switch {
	case c.joined, c.left:
		g.syncs.expect()
		// When a Node leaves, only the rules are at risk within seconds.
		g.schedule.noteNodeChange(c.joined || len(g.latest.Load().rules()) > 0)
	case c.tainted && hasFirewall:
		// A Service that is newer than the latest check may need its wipe prevented.
		g.schedule.checkWithin(gather)
	case c.relabelled:
		g.schedule.checkWithin(g.cfg.Settings.AlertInterval)
	}
}

func (g *Guard) watchServices(ctx context.Context) {
	g.keepWatching(ctx, "Services", func() error {
		return g.cfg.Cluster.WatchServices(ctx, func(s *corev1.Service) {
			known := g.latest.Load().services[s.UID]
			news := known == nil || !sameRequest(known, s) || resumed(s)
			if news && len(liveness.Managed([]*corev1.Service{s})) > 0 {
				g.schedule.checkWithin(gather)
			}
		})
	})
}

func (g *Guard) watchSyncs(ctx context.Context) {
	g.keepWatching(ctx, "Events", func() error {
		return g.cfg.Cluster.WatchSyncs(ctx, func(e *corev1.Event) {
			// A sync that fails may still have changed the load balancer.
			switch e.Reason {
			case "EnsuringLoadBalancer":
				g.syncs.begin(e.InvolvedObject.UID)
				return
			case "EnsuredLoadBalancer", "UpdatedLoadBalancer", "UnAvailableLoadBalancer":
				g.syncs.note(e.InvolvedObject.UID, false)
			case "SyncLoadBalancerFailed", "UpdateLoadBalancerFailed":
				g.syncs.note(e.InvolvedObject.UID, true)
			default:
				return
			}
			g.writes.noteSyncEnded(e.InvolvedObject.UID)
			g.schedule.checkWithin(gather)
		})
	})
}

// keepWatching opens a watch again whenever it breaks. What it misses meanwhile
// is found by the timed checks, so the guard also works with no right to watch.
func (g *Guard) keepWatching(ctx context.Context, what string, watch func() error) {
	var (
		failures retry.State
		told     bool
	)
	for retry.Wait(ctx, time.Until(failures.NextTry), nil) {
		opened := time.Now()
		err := watch()
		if time.Since(opened) > time.Minute {
			failures = retry.State{}
		}
		failures = failures.After("", time.Now(), time.Second, g.cfg.Settings.Interval)
		if apierrors.IsForbidden(err) && !told {
			told = true
			g.cfg.Events(event.Event{Reason: event.BalancerUnwatched, Cloud: g.cfg.Cloud.Name, Message: fmt.Sprintf(
				"tidyscale may not list and watch %s, so some faults of load balancers are found only at the next timed check. To find them in seconds, add those verbs to its ClusterRole", what)})
		}
	}
}

// syncReports is what is known of the CCM's syncs.
type syncReports struct {
	mu sync.Mutex
	// expected is when the Nodes last changed in a way that starts a sync.
	expected time.Time
	// failing holds the Services whose latest sync failed.
	failing map[types.UID]bool
	// begun holds the start of each sync whose end has not been reported.
	begun map[types.UID]time.Time
}

func (s *syncReports) begin(service types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.begun == nil {
		s.begun = map[types.UID]time.Time{}
	}
	s.begun[service] = time.Now()
}

// atWork returns the last moment at which a sync counts as under way, or zero.
// The limit is for a CCM that dies or hangs in the middle of one.
func (s *syncReports) atWork(service types.UID, now time.Time, limit time.Duration) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	begun, found := s.begun[service]
	if !found {
		return time.Time{}
	}
	return earliest(now, begun.Add(limit))
}

func (s *syncReports) expect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected = time.Now()
}

func (s *syncReports) note(service types.UID, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing == nil {
		s.failing = map[types.UID]bool{}
	}
	s.failing[service] = failed
	delete(s.begun, service)
}

// read also forgets the Services that no longer exist.
func (s *syncReports) read(services map[types.UID]*corev1.Service) (expected time.Time, failing map[types.UID]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.failing, func(uid types.UID, _ bool) bool { return services[uid] == nil })
	maps.DeleteFunc(s.begun, func(uid types.UID, _ time.Time) bool { return services[uid] == nil })
	return s.expected, maps.Clone(s.failing)
}
