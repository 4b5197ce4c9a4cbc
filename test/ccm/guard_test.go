package ccm

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// repairTime is how soon an enforcing guard makes a new Node a backend.
const repairTime = 30 * time.Second

func TestANewNodeBecomesABackendAlthoughTheCCMIsDead(t *testing.T) {
	scenario(t, setup{size: 2, providerIDs: true}, func(_ *testing.T, s *scene) {
		s.startTidyscale(enforcing)
		s.stopCCM()
		s.grow(1)
		s.within(repairTime, "the new Node is a backend", func() error { return s.servesOnly(s.Servers()...) })
		s.awaitEvent(event.BalancerRepaired)
	})
}

func TestANodeThatADeadCCMNeverInitializesBecomesABackend(t *testing.T) {
	scenario(t, setup{size: 2, noNodeIPs: true}, func(_ *testing.T, s *scene) {
		s.startTidyscale(enforcing)
		s.stopCCM()
		s.grow(1)
		s.within(repairTime, "the new Node is a backend", func() error { return s.servesOnly(s.Servers()...) })

		// The CCM then wants the same. Hetzner's may first sync without the provider
		// ID and drop the target. In simulated time that sync is two actions of 5 s.
		s.startCCM(ccmSettings{})
		s.awaitInitialized(s.Servers()...)
		time.Sleep(s.either(11*time.Second, 5*time.Second))
		s.within(repairTime, "it is a backend after the CCM's first sync", func() error { return s.servesOnly(s.Servers()...) })
		s.stays(s.either(time.Hour, 5*time.Second), func() error { return s.servesOnly(s.Servers()...) })
	})
}

func TestANewNodeBecomesABackendAlthoughTheCCMIsWedged(t *testing.T) {
	scenario(t, setup{size: 2}, func(_ *testing.T, s *scene) {
		s.startTidyscale(enforcing)
		s.wedgeCCM(true)
		s.grow(1)
		s.within(repairTime, "the new Node is a backend", func() error { return s.servesOnly(s.Servers()...) })
		s.awaitEvent(event.BalancerRepaired)
	})
}

func TestAHealthyCCMRestoresALostBackendWhenTheGuardAsks(t *testing.T) {
	scenario(t, setup{size: 2}, func(t *testing.T, s *scene) {
		// The CCM's start-up syncs and retries must be over, or one of them would restore it.
		time.Sleep(s.either(time.Minute, 3*time.Second))
		lost, kept := s.Servers()[0], s.Servers()[1]
		s.DropBackend(lost)
		s.stays(s.either(time.Hour, 5*time.Second), func() error { return s.servesOnly(kept) })
		s.startTidyscale(enforcing)
		s.within(repairTime, "the backend is back", func() error { return s.servesOnly(lost, kept) })
		s.awaitEvent(event.BalancerNudged)
		for _, request := range s.wire.Requests() {
			signIn := strings.HasSuffix(request.Path, "/auth/tokens")
			if request.Method != http.MethodGet && !signIn {
				t.Errorf("tidyscale sent %s %s, although the CCM works", request.Method, request.Path)
			}
		}
	})
}

// https://github.com/kube-hetzner/terraform-hcloud-kube-hetzner/issues/667
func TestTheGuardWantsJustTheNodesThatTheCCMWants(t *testing.T) {
	values := []string{"false", "0", "true", "", "maybe"}
	scenario(t, setup{size: len(values) + 2}, func(_ *testing.T, s *scene) {
		servers := s.Servers()
		cordoned, tainted := servers[len(values)], servers[len(values)+1]
		s.cordon(cordoned)
		s.editNode(tainted.Name, func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: autoscalerTaint, Effect: corev1.TaintEffectNoSchedule})
		})
		for i, value := range values {
			s.label(servers[i], corev1.LabelNodeExcludeBalancers, value)
		}
		wanted := []sim.Server{servers[0], servers[1], cordoned}
		asTheCCMWants := func() error { return s.servesOnly(wanted...) }
		s.await(asTheCCMWants)

		// Releases of OpenStack's CCM read a false value differently, so there the
		// guard must first see what this one does.
		s.startTidyscale(enforcing)
		s.stays(5*time.Second, asTheCCMWants)
		s.stopCCM()
		for _, server := range wanted {
			s.DropBackend(server)
		}
		// Without a change in Kubernetes, the next check is on the guard's timer.
		s.annotateService("example.com/check", "now")
		s.within(repairTime, "the first backend is back", func() error { return s.serves(wanted[0]) })
		// Hetzner takes 5 s over each.
		s.within(2*5*time.Second+time.Second, "the other two are back", asTheCCMWants)
		s.stays(s.either(time.Hour, 5*time.Second), asTheCCMWants)
	})
}

func TestTheGuardLeavesAHealthyCCMAloneThroughTwentyScaleUpsAndDowns(t *testing.T) {
	scenario(t, setup{size: 2}, func(t *testing.T, s *scene) {
		s.startTidyscale(enforcing)
		whole := func() error { return s.servesOnly(s.Servers()...) }
		began := time.Now()
		for round := range 20 {
			s.grow(1)
			s.await(whole)
			// In turn the oldest, the middle and the newest machine goes.
			leaver := s.Servers()[round%3]
			s.shrink(leaver)
			s.awaitNodeGone(leaver)
			s.await(whole)
		}
		t.Logf("20 scale-ups and 20 scale-downs took %v and %d requests", time.Since(began).Round(time.Second), len(s.wire.Requests()))
		// A fault from the last round would show in this time.
		s.stays(s.either(time.Hour, repairTime), whole)

		if meddling := append(s.events(event.BalancerNudged, event.BalancerRepaired), s.warnings()...); len(meddling) > 0 {
			t.Errorf("tidyscale asked for a sync, repaired or warned: %+v", meddling)
		}
		if _, asked := s.service().Annotations[guard.ResyncAnnotation]; asked {
			t.Error("the Service was annotated")
		}
	})
}
