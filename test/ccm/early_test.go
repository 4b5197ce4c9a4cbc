package ccm

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

var onCordon = config.Shared{Cleanup: config.Cleanup{EarlyDetach: config.EarlyDetach{OnCordon: true}}}

func (s *scene) setTaint(server sim.Server, tainted bool) {
	s.t.Helper()
	s.editNode(server.Name, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == autoscalerTaint })
		if tainted {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: autoscalerTaint, Effect: corev1.TaintEffectNoSchedule})
		}
	})
}

// startQuietly starts tidyscale once the CCM has finished its first syncs.
func (s *scene) startQuietly(settings config.Shared) {
	time.Sleep(s.either(time.Minute, 2*time.Second))
	s.startTidyscale(settings)
	time.Sleep(s.either(5*time.Second, 2*time.Second))
}

func TestANodeLeavesAndReturnsWithOrWithoutTheCCM(t *testing.T) {
	scenario(t, setup{}, func(_ *testing.T, s *scene) {
		s.startQuietly(onCordon)
		all := s.Servers()
		for _, ccm := range []string{"a healthy CCM", "a dead CCM"} {
			for sign, set := range map[string]func(bool){
				"tainted":  func(set bool) { s.setTaint(all[0], set) },
				"cordoned": func(set bool) { s.editNode(all[0].Name, func(n *corev1.Node) { n.Spec.Unschedulable = set }) },
			} {
				set(true)
				s.within(10*time.Second, "beside "+ccm+", a "+sign+" Node was out", func() error { return s.servesOnly(all[1:]...) })
				set(false)
				s.within(15*time.Second, "it was back", func() error { return s.servesOnly(all...) })
				s.awaitEach(all, "has tidyscale's label", func(server sim.Server) bool { return s.node(server).DetachedFrom() == "" })
				s.stays(s.either(time.Minute, 2*time.Second), func() error { return s.servesOnly(all...) })
			}
			s.stopCCM()
		}
		s.expectNoEvent(event.LeftoverStuck, event.CleanupFailed)
	})
}

// No CCM syncs when a taint is lifted, so without tidyscale the Node would stay out.
func TestANodeThatTheCCMTookOutDuringAnAbortedDrainComesBack(t *testing.T) {
	scenario(t, setup{}, func(_ *testing.T, s *scene) {
		all := s.Servers()
		s.setTaint(all[0], true)
		s.annotateService("example.com/edited", "true")
		s.await(func() error { return s.servesOnly(all[1:]...) })
		s.startQuietly(defaults)
		s.awaitEvent(event.NodeDetached)
		s.setTaint(all[0], false)
		s.within(15*time.Second, "it was back", func() error { return s.servesOnly(all...) })
	})
}

// machine-controller cordons, drains and deletes a server, and then its Node.
func TestWithOnCordonARollingReplacementLeavesNoGhost(t *testing.T) {
	scenario(t, setup{cloud: "hetzner", size: 8}, func(_ *testing.T, s *scene) {
		s.startQuietly(onCordon)
		for _, server := range s.Servers() {
			s.cordon(server)
			// The new Node makes the CCM sync in the middle of the drain.
			s.create()
			time.Sleep(s.either(20*time.Second, 4*time.Second))
			s.Destroy(server.ID)
			s.deleteNode(server.Name)
		}
		s.await(func() error { return s.servesOnly(s.Servers()...) })
		s.expectNoEvent(event.LeftoverStuck)
	})
}

func TestWithOnCordonReplacingEveryNodeAtOnceLeavesNoGhostAndNoGap(t *testing.T) {
	scenario(t, setup{cloud: "hetzner", size: 8}, func(t *testing.T, s *scene) {
		s.startQuietly(onCordon)
		old := s.Servers()
		for _, server := range old {
			s.cordon(server)
		}
		last := s.awaitEvent(event.DetachPostponed).Object.Name
		kept := old[slices.IndexFunc(old, func(server sim.Server) bool { return server.Name == last })]
		s.await(func() error { return s.servesOnly(kept) })
		fresh := s.awaitNew(len(old), func() {
			for range old {
				s.Grow(workers)
			}
		})
		s.await(func() error {
			if len(s.Backends()) == 0 {
				t.Fatal("the load balancer is empty")
			}
			return s.servesOnly(fresh...)
		})
		for _, server := range old {
			s.Destroy(server.ID)
		}
		s.awaitNodeGone(old...)
		check(t, s.servesOnly(fresh...))
		s.expectNoEvent(event.LeftoverStuck)
	})
}
