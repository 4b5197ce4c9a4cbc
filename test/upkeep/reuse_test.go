package upkeep

import (
	"slices"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func keepNodes(o *rig.Options) { o.KeepNodes = true }

// deleteRouted deletes a server, waits until its route has gone, and returns that.
func (s *scene) deleteRouted(t *testing.T, server sim.Server) sim.Route {
	t.Helper()
	if !s.cloud.hasRoutes {
		t.Skip("this cloud has no routes")
	}
	route := sim.Route{Destination: s.Cluster.Node(server.Name).PodCIDRs[0], Gateway: server.IP}
	s.Delete(workers, server)
	s.Until("the route to go", func() bool { return !slices.Contains(s.World.Routes(), route) })
	return route
}

func (s *scene) awaitFourWorkers() {
	s.Until("the new machine", func() bool { return len(s.Servers(workers)) == 4 })
}

// The CCM can put a route back until a moment after the Node has gone.
func TestARouteThatIsPutBackGoesBeforeItsAddressIsReused(t *testing.T) {
	const nodeStays = 40 * time.Second
	for _, putBack := range []time.Duration{2 * time.Second, nodeStays - time.Second, nodeStays + 3*time.Second} {
		for name, meanwhile := range map[string]func(*scene){"running": func(*scene) {}, "restarted": (*scene).Restart} {
			t.Run(putBack.String()+"/"+name, func(t *testing.T) {
				onEachCloud(t, enforcing, func(t *testing.T, s *scene, _ cleanup.Mode) {
					s.Start()
					route := s.deleteRouted(t, s.servers[1])
					s.Increase(workers, 1)
					time.AfterFunc(putBack, func() { s.World.AddRoute(route) })
					time.AfterFunc(nodeStays, func() { s.Cluster.Remove(s.servers[1].Name) })
					time.Sleep(10 * time.Second)
					meanwhile(s)
					time.Sleep(nodeStays - 6*time.Second)
					if !slices.Contains(s.World.Routes(), route) {
						t.Fatal("the route was not put back")
					}
					s.awaitFourWorkers()
					if slices.Contains(s.World.Routes(), route) {
						t.Errorf("the new machine may inherit the route: %v", s.World.Routes())
					}
				}, keepNodes)
			})
		}
	}
}

func TestANodeThatNobodyDeletesHoldsUpAScaleUpOnlyUntilTheRecheck(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, _ cleanup.Mode) {
		s.Policy.RecheckAfter, s.Policy.CreateWait = time.Minute, time.Hour
		s.Start()
		s.deleteRouted(t, s.servers[1])
		began := time.Now()
		s.Increase(workers, 1)
		s.awaitFourWorkers()
		if time.Since(began) > 2*time.Minute {
			t.Errorf("the scale-up took %s", time.Since(began))
		}
	}, keepNodes)
}
