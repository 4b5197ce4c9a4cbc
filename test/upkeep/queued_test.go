package upkeep

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// queue holds removals up once they are decided, as a rate limit or a busy
// load balancer does.
type queue struct {
	cleanup.Router
	cleanup.Balancers
	wait func()
}

func (q queue) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	q.wait()
	return q.Router.RemoveRoute(ctx, route)
}

func (q queue) RemoveBackend(ctx context.Context, backend cleanup.Backend) error {
	q.wait()
	return q.Balancers.RemoveBackend(ctx, backend)
}

// queueBehindAnHeir has a Node with a machine's address join while the first
// removal waits, and returns a check that nothing was taken from it.
func (s *scene) queueBehindAnHeir(t *testing.T, gone sim.Server) (expectSpared func()) {
	const heir = "heir"
	join := sync.OnceFunc(func() {
		s.Cluster.Add(machine.Node{Name: heir, Ready: true, Created: time.Now(), InternalIPs: []netip.Addr{gone.IP}})
	})
	s.Adapt = func(a *cloudprovider.Account) {
		q := queue{a.Cloud.Router, a.Cloud.Balancers, join}
		a.Cloud.Balancers = q
		if s.cloud.hasRoutes {
			a.Cloud.Router = q
		}
	}
	return func() {
		t.Helper()
		if s.Cluster.Node(heir) == nil {
			t.Fatal("no removal was tried")
		}
		s.expect(t, true, gone)
	}
}

func TestAQueuedRemovalSparesANodeThatJoinsMeanwhile(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, _ cleanup.Mode) {
		expectSpared := s.queueBehindAnHeir(t, s.servers[0])
		s.Start()
		time.Sleep(5 * time.Minute)
		s.World.Destroy(s.servers[0].ID)
		time.Sleep(30 * time.Minute)
		expectSpared()
		if left := s.Engine.Status().Cleanup[0].Work; len(left) > 0 {
			t.Errorf("unfinished: %+v", left)
		}
	})
}

func TestAQueuedSweepSparesANodeThatJoinsMeanwhile(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		expectSpared := s.queueBehindAnHeir(t, s.servers[0])
		s.World.Destroy(s.servers[0].ID)
		time.Sleep(time.Minute)
		s.Start()
		report, err := s.Engine.Sweepers[0].Once(t.Context(), mode, sweep.CommandLimit)
		expectSpared()
		if err != nil || report.Findings[0].State != sweep.Spared {
			t.Errorf("error %v, report %+v", err, report)
		}
	})
}
