package ccm

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// A ghost is a target whose server is gone. Hetzner may refuse to remove one,
// and its CCM then never gets to add a target again.
// https://github.com/hetznercloud/hcloud-cloud-controller-manager/issues/505

// staysUnserved outlasts the CCM's first retries, which begin after 5 s.
func (s *scene) staysUnserved(servers ...sim.Server) {
	s.t.Helper()
	s.awaitInitialized(servers...)
	s.stays(s.either(time.Hour, 20*time.Second), func() error {
		for _, server := range servers {
			if s.served(server) {
				return fmt.Errorf("%s is a target", server.Name)
			}
		}
		return nil
	})
}

func TestWithoutCleanupAScaleDownLeavesAGhostThatWedgesTheCCM(t *testing.T) {
	scenario(t, setup{cloud: "hetzner"}, func(t *testing.T, s *scene) {
		s.startTidyscale(cleanupOff)
		victim := s.Servers()[1]
		s.shrink(victim)
		s.awaitNodeGone(victim)
		s.staysUnserved(s.grow(1)...)
		check(t, s.serves(victim))
	})
}

func TestAScaleDownLeavesNoGhost(t *testing.T) {
	scenario(t, setup{cloud: "hetzner"}, func(t *testing.T, s *scene) {
		s.startTidyscale(defaults)
		victim := s.Servers()[1]
		s.shrink(victim)
		check(t, s.servesOnly(s.Servers()...))
		s.awaitNodeGone(victim)
		s.grow(1)
		s.within(30*time.Second, "the CCM added the new Node", func() error { return s.servesOnly(s.Servers()...) })
		if added := s.hetznerActions("add_target"); added > 0 {
			t.Errorf("tidyscale added %d targets", added)
		}
		s.expectNoEvent(event.LeftoverStuck)
	})
}

// replaceAll does what a tool does that knows nothing of load balancers.
func (s *scene) replaceAll() (old, fresh []sim.Server) {
	s.t.Helper()
	old = s.Servers()
	for _, server := range old {
		s.Destroy(server.ID)
	}
	s.awaitNodeGone(old...)
	return old, s.awaitNew(len(old), func() {
		for range old {
			s.Grow(workers)
		}
	})
}

func TestWithoutCleanupReplacingEveryNodeLeavesOnlyGhosts(t *testing.T) {
	scenario(t, setup{cloud: "hetzner", size: 8}, func(t *testing.T, s *scene) {
		s.startTidyscale(cleanupOff)
		old, fresh := s.replaceAll()
		s.staysUnserved(fresh...)
		check(t, s.servesOnly(old...))
	})
}

func TestNodesThatReplaceAllOthersBecomeTargetsBesideTheGhosts(t *testing.T) {
	scenario(t, setup{cloud: "hetzner", size: 8}, func(t *testing.T, s *scene) {
		s.startTidyscale(config.Shared{Guard: enforcing.Guard, Sweep: sweep.Settings{Mode: cleanup.Enforce}})
		old, fresh := s.replaceAll()
		s.within(30*time.Second, "the first new Node was a target", func() error {
			if len(s.Backends()) == len(old) {
				return errors.New("there are only ghosts")
			}
			return nil
		})
		// A load balancer takes one change at a time, and each takes 5 s.
		s.within(time.Minute, "the other seven were targets", func() error { return s.serves(fresh...) })

		toldOnce := func() error {
			if told := len(s.events(event.LeftoverStuck)); told != len(old) {
				return fmt.Errorf("%d ghosts were reported %d times", len(old), told)
			}
			return s.serves(fresh...)
		}
		s.await(toldOnce)
		// A removal that meets the CCM's lock is sent again.
		tried := s.hetznerActions("remove_target")
		time.Sleep(s.either(3*time.Hour, 15*time.Second))
		check(t, toldOnce())
		if now := s.hetznerActions("remove_target"); now != tried || tried > 2*len(old) {
			t.Errorf("%d removals were sent before the ghosts were reported, and %d after", tried, now-tried)
		}
	})
}

// machine-controller cordons, drains and deletes a server, and then its Node.
// It sets no taint that tidyscale knows.
func TestARollingReplacementServesEachNewNodeAndDoctorNamesTheGhosts(t *testing.T) {
	scenario(t, setup{cloud: "hetzner", size: 8}, func(t *testing.T, s *scene) {
		s.startTidyscale(enforcing)
		old := s.Servers()
		mentions := []string{"support"}
		for _, server := range old {
			s.cordon(server)
			s.Destroy(server.ID)
			s.deleteNode(server.Name)
			fresh := s.create()
			s.within(30*time.Second, "a new Node was a target", func() error { return s.serves(fresh) })
			mentions = append(mentions, server.ID)
		}
		check(t, s.serves(old...))
		s.expectFailure(mentions...)

		// Once Hetzner has removed them, all is well again.
		for _, server := range old {
			s.DropBackend(server)
		}
		s.awaitRoutes(s.Servers()...)
		s.expectNoFailure()
	})
}
