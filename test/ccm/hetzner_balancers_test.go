package ccm

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// touchService has the guard look now, and not at its next timer. It starts a
// sync too, if the CCM runs.
func (s *scene) touchService() {
	s.t.Helper()
	s.annotateService("example.com/touched", time.Now().Format(time.RFC3339Nano))
}

func TestALoadBalancerThatWasAdoptedByNameIsLookedAfter(t *testing.T) {
	from := setup{
		cloud: "hetzner",
		world: func(layout sim.Layout) sim.World {
			layout.NoBalancer = false
			world := hetznersim.NewWorld(layout)
			world.LabelBalancer(world.Balancer, "uid-of-a-deleted-service")
			return world
		},
		service: func(service *corev1.Service) { service.Annotations["load-balancer.hetzner.cloud/name"] = "web" },
		// The CCM's first sync then adds the targets. A later one can find the load
		// balancer locked, and the CCM doesn't retry that for one that it adopted.
		providerIDs: true,
	}
	scenario(t, from, func(t *testing.T, s *scene) {
		ghost := s.Servers()[0]
		s.Destroy(ghost.ID)
		s.awaitNodeGone(ghost)

		namesGhost := func(f sweep.Finding) bool { return f.Backend != nil && f.Backend.MachineID == ghost.ID }
		if findings := s.sweep(false).Findings; !slices.ContainsFunc(findings, namesGhost) {
			t.Errorf("the sweep finds %+v", findings)
		}
		s.expectFailure(ghost.ID)
		s.startTidyscale(enforcing)
		fresh := s.create()
		s.within(30*time.Second, "the new Node was a target", func() error { return s.serves(fresh) })
	})
}

func TestAServiceWhoseLoadBalancerIsGoneIsReported(t *testing.T) {
	scenario(t, setup{cloud: "hetzner"}, func(t *testing.T, s *scene) {
		s.stopCCM()
		s.hetzner().DestroyBalancer(s.hetzner().BalancerID())
		s.startTidyscale(defaults)
		told := s.awaitEvent(event.BalancerFault)
		t.Log(told.Message)
		if !told.Warning || told.Object.Name != s.service().Name {
			t.Errorf("the Event is %+v", told)
		}
		// It is no failure, because something other than this cloud may serve the Service.
		warns := func(f doctor.Finding) bool {
			return f.Severity == cloudprovider.Warning && strings.Contains(f.Check, "default/web")
		}
		if findings := s.doctor(); !slices.ContainsFunc(findings, warns) {
			t.Errorf("doctor says %+v", findings)
		}
	})
}

func TestAnAnnotationThatStopsTheCCMIsNamed(t *testing.T) {
	const annotation = "load-balancer.hetzner.cloud/use-private-ip"
	scenario(t, setup{cloud: "hetzner"}, func(t *testing.T, s *scene) {
		s.startTidyscale(enforcing)
		s.annotateService(annotation, "yes")
		s.staysUnserved(s.create())
		if told := s.awaitEvent(event.BalancerFault); !strings.Contains(told.Message, annotation) {
			t.Errorf("the Event says: %s", told.Message)
		}
		s.expectFailure(annotation)
	})
}

func TestALoadBalancerFullOfIPTargetsIsLeftAlone(t *testing.T) {
	scenario(t, setup{cloud: "hetzner"}, func(_ *testing.T, s *scene) {
		// A CCM keeps IP targets only for Robot machines, which are not simulated.
		s.stopCCM()
		for _, server := range s.Servers() {
			s.DropBackend(server)
		}
		s.fill(func(i int) hetznersim.Target { return hetznersim.Target{IP: "192.0.2." + strconv.Itoa(i+1)} })
		s.startTidyscale(enforcing)
		s.expectFull(s.Servers()...)
	})
}

func TestALabelSelectorTakesOnePlaceForTheCCMAndTheGuard(t *testing.T) {
	scenario(t, setup{cloud: "hetzner"}, func(_ *testing.T, s *scene) {
		selector := func(i int) hetznersim.Target { return hetznersim.Target{Selector: "tier=" + strconv.Itoa(i)} }
		s.fill(selector)
		s.startTidyscale(enforcing)
		fresh := s.create()
		s.expectFull(fresh)

		s.hetzner().DropTarget(s.hetzner().BalancerID(), selector(0))
		s.touchService()
		s.within(30*time.Second, "the Node had the free place", func() error { return s.serves(fresh) })
	})
}

// fill adds targets until the load balancer is full.
func (s *scene) fill(target func(i int) hetznersim.Target) {
	for i := 0; s.hetzner().AddTarget(s.hetzner().BalancerID(), target(i)); {
		i++
	}
}

// expectFull checks that the guard names the limit, tries no addition and calls nothing an outage.
func (s *scene) expectFull(leftOut ...sim.Server) {
	s.t.Helper()
	told := s.awaitEvent(event.BalancerFault)
	s.t.Log(told.Message)
	if !strings.Contains(told.Message, "25") {
		s.t.Error("the Event doesn't give the limit")
	}
	s.staysUnserved(leftOut...)
	if tried := s.hetznerActions("add_target"); tried > 0 {
		s.t.Errorf("tidyscale tried %d additions", tried)
	}
	for _, warning := range s.warnings() {
		if strings.Contains(warning.Message, "no live backend") || strings.Contains(warning.Message, "Traffic is blocked") {
			s.t.Errorf("a false alarm: %s", warning.Message)
		}
	}
}

func TestAnEmptiedLoadBalancerGetsPublicTargetsByDefault(t *testing.T) { refill(t, false) }

func TestAnEmptiedLoadBalancerGetsPrivateTargetsIfTheCCMIsSetTo(t *testing.T) { refill(t, true) }

// refill compares the guard's targets with those that the CCM had made.
func refill(t *testing.T, private bool) {
	from := setup{
		cloud: "hetzner",
		ccm:   ccmSettings{options: map[string]string{hcloudUsePrivateIP: strconv.FormatBool(private)}},
		service: func(service *corev1.Service) {
			delete(service.Annotations, "load-balancer.hetzner.cloud/use-private-ip")
		},
	}
	scenario(t, from, func(t *testing.T, s *scene) {
		world := s.hetzner()
		ccmMade := world.Targets(world.BalancerID())
		if ccmMade[0].PrivateIP != private {
			t.Fatalf("the CCM made the targets %+v", ccmMade)
		}
		s.stopCCM()
		// Only the CCM's default can be known without having seen a target.
		if private {
			s.startTidyscale(enforcing)
			s.await(s.hasReadBalancers)
		}
		for _, target := range ccmMade {
			world.DropTarget(world.BalancerID(), target)
		}
		if !private {
			s.startTidyscale(enforcing)
		}
		s.touchService()
		s.within(45*time.Second, "all three were targets again", func() error { return s.servesOnly(s.Servers()...) })
		for _, target := range world.Targets(world.BalancerID()) {
			if !slices.Contains(ccmMade, target) {
				t.Errorf("the guard added %+v, and the CCM had made %+v", target, ccmMade)
			}
		}
	})
}

// hasReadBalancers allows a second for the reply, since the wire notes a request as it arrives.
func (s *scene) hasReadBalancers() error {
	for _, request := range s.wire.Requests() {
		if strings.HasPrefix(request.Path, "/load_balancers") && time.Since(request.At) > time.Second {
			return nil
		}
	}
	return errors.New("tidyscale has not read the load balancers")
}
