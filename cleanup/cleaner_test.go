package cleanup_test

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// scene is a group of three, of which the middle one is to go.
type scene struct {
	*rig.Rig
	victim sim.Server
	route  sim.Route
}

func play(t *testing.T, options rig.Options, test func(*testing.T, scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options.World = hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "a", Max: 9, Size: 3}}})
		r := rig.New(t, options)
		test(t, scene{Rig: r, victim: r.Servers("a")[1], route: r.World.Routes()[1]})
	})
}

func (s scene) exists() bool {
	return slices.ContainsFunc(s.World.Servers(), func(other sim.Server) bool { return other.ID == s.victim.ID })
}

func (s scene) routed() bool { return slices.Contains(s.World.Routes(), s.route) }

func (s scene) balanced() bool {
	return slices.ContainsFunc(s.World.Backends(), func(b sim.Backend) bool { return b.Reaches(s.victim) })
}

func TestBackendsLeaveBeforeTheMachineAndRoutesAfterIt(t *testing.T) {
	play(t, rig.Options{Policy: cleanup.Policy{DrainDelay: time.Minute}}, func(t *testing.T, s scene) {
		s.Delete("a", s.victim)
		s.Until("the backend to go", func() bool { return !s.balanced() })
		time.Sleep(55 * time.Second)
		if !s.exists() || !s.routed() {
			t.Fatal("the machine or its route went during the drain delay")
		}
		s.Until("the route to go", func() bool { return !s.routed() })
		if s.exists() || len(s.World.Routes()) != 2 || len(s.World.Backends()) != 2 {
			t.Errorf("left: %v %v %v", s.World.Servers(), s.World.Routes(), s.World.Backends())
		}
	})
}

func TestWithoutKubernetesANewMachineWaitsForTheOldRoute(t *testing.T) {
	options := rig.Options{NoKubernetes: true, Policy: cleanup.Policy{PodCIDRs: []netip.Prefix{cluster.PodRange}}}
	play(t, options, func(t *testing.T, s scene) {
		s.Delete("a", s.victim)
		s.Increase("a", 1)
		s.Until("the new machine", func() bool { return len(s.World.History()) > 4 })
		if heir := s.Servers("a")[2]; s.routed() || heir.ID == s.victim.ID {
			t.Errorf("%s came while %v was there", heir.Name, s.route)
		}
		s.SettleFully()
		if got := s.World.Routes(); len(got) != 3 || s.Servers("a")[2].IP != s.victim.IP {
			t.Errorf("routes %v, machines %v", got, s.Servers("a"))
		}
	})
}

func TestARouteThatIsPutBackGoesAgain(t *testing.T) {
	play(t, rig.Options{KeepNodes: true}, func(t *testing.T, s scene) {
		s.Delete("a", s.victim)
		s.Settle()
		s.World.AddRoute(s.route)
		s.SettleFully()
		if s.routed() {
			t.Error("the recheck left it")
		}
		// For as long as the Node exists, the route controller can do it again.
		time.Sleep(10 * time.Minute)
		s.World.AddRoute(s.route)
		s.Cluster.Remove(s.victim.Name)
		s.Until("the route to go with the Node", func() bool { return !s.routed() })
	})
}

func TestModesBelowEnforceChangeNothing(t *testing.T) {
	modes := map[string]cleanup.Mode{cleanup.RoutesHook: cleanup.Report, cleanup.BackendsHook: cleanup.Off}
	play(t, rig.Options{Policy: cleanup.Policy{Modes: modes}}, func(t *testing.T, s scene) {
		s.Delete("a", s.victim)
		s.SettleFully()
		found := s.Events(event.LeftoverFound)
		if s.exists() || !s.routed() || !s.balanced() || len(found) != 1 || !strings.Contains(found[0].Message, s.route.Destination.String()) {
			t.Errorf("machine %t, route %t, backend %t, Events %+v", s.exists(), s.routed(), s.balanced(), found)
		}
	})
}

func TestAStuckCleanupDelaysScalingAndDoesNotStopIt(t *testing.T) {
	play(t, rig.Options{}, func(t *testing.T, s scene) {
		s.Wire.Meddle(func(r *http.Request) sim.Mishap {
			if strings.Contains(r.URL.Path, "remove_target") || strings.Contains(r.URL.Path, "delete_route") {
				return sim.Mishap{Status: http.StatusInternalServerError}
			}
			return sim.Mishap{}
		})
		s.Delete("a", s.victim)
		time.Sleep(100 * time.Second)
		if !s.exists() {
			t.Fatal("the deletion did not wait")
		}
		time.Sleep(40 * time.Second)
		s.Increase("a", 1)
		time.Sleep(170 * time.Second)
		if len(s.Servers("a")) != 2 {
			t.Fatal("the scale-up did not wait")
		}
		time.Sleep(30 * time.Second)
		if s.exists() || len(s.Servers("a")) != 3 || len(s.Events(event.CleanupFailed)) == 0 {
			t.Fatalf("machines: %v", s.Servers("a"))
		}
		s.Wire.Meddle(nil)
		s.SettleFully()
		if s.routed() || len(s.World.Routes()) != 3 {
			t.Errorf("routes: %v", s.World.Routes())
		}
	})
}

// refusing is a Router that answers removals with an error while one is set.
type refusing struct {
	cleanup.Router
	err   atomic.Pointer[error]
	tries atomic.Int32
}

func (r *refusing) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	r.tries.Add(1)
	if err := r.err.Load(); err != nil {
		return *err
	}
	return r.Router.RemoveRoute(ctx, route)
}

func refusingWith(err error) (*refusing, rig.Options) {
	router := &refusing{}
	router.err.Store(&err)
	return router, rig.Options{Adapt: func(a *cloudprovider.Account) { router.Router, a.Cloud.Router = a.Cloud.Router, router }}
}

func TestARemovalThatIsRefusedForGoodIsToldOnceAndLeft(t *testing.T) {
	router, options := refusingWith(fault.Errorf(fault.Permanent, "never"))
	play(t, options, func(t *testing.T, s scene) {
		s.Delete("a", s.victim)
		s.SettleFully()
		if told := s.Events(event.LeftoverStuck); len(told) != 1 || router.tries.Load() != 1 {
			t.Errorf("%d tries, Events %+v", router.tries.Load(), told)
		}
	})
}

func TestCleanupOutlastsBadCredentialsUnlessItIsDropped(t *testing.T) {
	for _, drop := range []bool{false, true} {
		router, options := refusingWith(fault.Denied("unauthorized", errors.New("bad token")))
		play(t, options, func(t *testing.T, s scene) {
			s.Delete("a", s.victim)
			time.Sleep(time.Hour)
			work := s.Engine.Status().Cleanup[0].Work
			if len(work) != 1 || !strings.Contains(work[0].LastError, "bad token") {
				t.Fatalf("work: %+v", work)
			}
			if drop {
				if err := s.Engine.Drop(t.Context(), work[0].MachineID); err != nil {
					t.Fatal(err)
				}
			}
			router.err.Store(nil)
			s.SettleFully()
			if s.routed() != drop {
				t.Errorf("dropped %t, and routed %t", drop, s.routed())
			}
		})
	}
}

func TestAMachineThatRegisteredAnewIsStillCleanedUpAfter(t *testing.T) {
	play(t, rig.Options{}, func(t *testing.T, s scene) {
		time.Sleep(time.Minute)
		node := *s.Cluster.Node(s.victim.Name)
		s.Cluster.Remove(node.Name)
		time.Sleep(time.Minute)
		s.Cluster.Add(node)
		s.Delete("a", s.victim)
		s.Settle()
		if s.exists() || s.routed() || s.balanced() {
			t.Errorf("machine %t, route %t, backend %t", s.exists(), s.routed(), s.balanced())
		}
	})
}

func TestAMachineThatIsDestroyedAndKeepsItsNodeIsCleanedUpAfter(t *testing.T) {
	play(t, rig.Options{KeepNodes: true}, func(t *testing.T, s scene) {
		time.Sleep(time.Minute)
		s.World.Destroy(s.victim.ID)
		s.Until("the route to go", func() bool { return !s.routed() })
		s.SettleFully()
		s.Cluster.Remove(s.victim.Name)
		time.Sleep(2 * time.Hour)
		if told := s.Events(event.NodeDeparted); len(told) != 1 || len(s.World.Routes()) != 2 {
			t.Errorf("routes %v, Events %+v", s.World.Routes(), told)
		}
	})
}
