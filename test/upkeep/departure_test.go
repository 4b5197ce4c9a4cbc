package upkeep

import (
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func (s *scene) setHooks(mode cleanup.Mode) {
	s.Policy.Modes = map[string]cleanup.Mode{cleanup.RoutesHook: mode, cleanup.BackendsHook: mode}
}

// dropGroups configures the same account with no node groups.
func (s *scene) dropGroups() { s.Settings, _ = s.cloud.world(sim.Layout{}).Settings(sim.URL) }

func TestCleansAfterAMachineThatSomeoneElseRemoved(t *testing.T) {
	for name, configure := range map[string]func(*scene){"with groups": func(*scene) {}, "cleanup only": (*scene).dropGroups} {
		t.Run(name, func(t *testing.T) {
			onEachCloud(t, everyMode, func(t *testing.T, s *scene, mode cleanup.Mode) {
				s.setHooks(mode)
				configure(s)
				s.Start()
				if groups := len(s.Groups.Groups()); (groups == 0) != (name == "cleanup only") {
					t.Fatalf("%d groups", groups)
				}
				time.Sleep(time.Minute)
				s.World.Destroy(s.servers[0].ID)
				time.Sleep(5 * time.Minute)

				if mode == cleanup.Enforce {
					s.expectCleanedLate(t, s.servers[0])
				} else {
					s.expect(t, true, s.servers[0])
				}
				s.expect(t, true, s.servers[1:]...)
				if found := len(s.Events(event.LeftoverFound)) > 0; found != (mode == cleanup.Report) {
					t.Errorf("leftovers reported: %t", found)
				}
			})
		})
	}
}

func TestANodeDeletedWhileItsMachineLivesLosesNothing(t *testing.T) {
	onEachCloud(t, enforcing, func(t *testing.T, s *scene, mode cleanup.Mode) {
		s.Sweep.Mode, s.Guard.Mode = mode, mode
		s.Start()
		time.Sleep(time.Minute)
		s.Cluster.Remove(s.servers[0].Name)
		time.Sleep(70 * time.Minute)
		s.expect(t, true, s.servers...)
		if s.writes() > 0 {
			t.Errorf("%d writes", s.writes())
		}
	})
}

func TestDeletesTheNodeObjectOnlyWhenAskedTo(t *testing.T) {
	onEachCloud(t, everyMode, func(t *testing.T, s *scene, mode cleanup.Mode) {
		s.Policy.Modes = map[string]cleanup.Mode{cleanup.NodeHook: mode}
		s.Start()
		s.Delete(workers, s.servers[0])
		s.Settle()
		if gone := s.Cluster.Node(s.servers[0].Name) == nil; gone != (mode == cleanup.Enforce) {
			t.Errorf("Node gone: %t", gone)
		}
		s.expect(t, false, s.servers[0])
	}, func(o *rig.Options) { o.KeepNodes = true })
}
