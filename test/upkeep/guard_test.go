package upkeep

import (
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestRefillsAnEmptiedLoadBalancer(t *testing.T) {
	onEachCloud(t, everyMode, func(t *testing.T, s *scene, mode cleanup.Mode) {
		s.Guard.Mode = mode
		s.Start()
		time.Sleep(15 * time.Minute)
		if len(s.Events()) > 0 {
			t.Fatal("a healthy load balancer raised Events")
		}
		for _, server := range s.servers {
			s.World.DropBackend(server)
		}
		time.Sleep(13 * time.Minute)

		for _, server := range s.servers {
			if s.served(server) != (mode == cleanup.Enforce) {
				t.Errorf("%s served: %t", server.Name, s.served(server))
			}
		}
		if reported := len(s.Events(event.BalancerFault)) == 1; reported != (mode != cleanup.Off) {
			t.Errorf("reported once: %t", reported)
		}
		services, err := s.Cluster.Services(t.Context())
		if _, nudged := services[0].Annotations[guard.ResyncAnnotation]; err != nil || nudged != (mode == cleanup.Enforce) {
			t.Errorf("Service annotated: %t; error %v", nudged, err)
		}
		if faults := s.Engine.Status().Guards[0].Faults; (len(faults) > 0) != (mode == cleanup.Report) {
			t.Errorf("faults: %+v", faults)
		}
	})
}

func TestTheGuardDoesNotUndoADrain(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		s.Guard.Mode, s.Policy.DrainDelay = mode, 8*time.Minute
		s.Start()
		victim := s.servers[1]
		// With no taint on the Node, only the journal says that it is leaving.
		if err := s.Groups.Delete(t.Context(), s.ID(workers), []nodegroups.NodeRef{s.Ref(victim)}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(7 * time.Minute)
		if s.served(victim) || len(s.Servers(workers)) != 4 {
			t.Errorf("while draining: served %t, %d servers", s.served(victim), len(s.Servers(workers)))
		}
		s.SettleFully()
		s.expect(t, false, victim)
		if len(s.Events(event.BalancerFault)) > 0 {
			t.Error("a deletion was taken for a fault")
		}
	})
}

func TestNothingChangesWhileKubernetesIsDown(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		gone, alive := s.leak()
		s.World.DropBackend(alive[0])
		s.Sweep.Mode, s.Guard.Mode = mode, mode
		s.Start()
		s.Cluster.SetDown(true)
		time.Sleep(20 * time.Minute)
		if s.writes() > 0 {
			t.Errorf("%d writes during the outage", s.writes())
		}
		s.Cluster.SetDown(false)
		time.Sleep(15 * time.Minute)
		s.expectCleanedLate(t, gone...)
		s.expect(t, true, alive...)
	})
}
