//go:build !openstack

package openstack_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// These scenarios need a cloud that the lab can't be made into.

func withWorld(t *testing.T, test func(*testing.T, *openstacksim.World, *rig.Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		world := openstacksim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: defaultWorker, Max: 9, Size: 3}}})
		test(t, world, rig.Prepare(t, rig.Options{World: world}))
	})
}

// kubernetes/autoscaler#6987
func TestCatalogWithoutMagnumStopsOnlyMagnumGroups(t *testing.T) {
	withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
		world.SetCatalog(openstacksim.Catalog{Omit: []string{"container-infra"}})
		if err := r.TryStart(); err == nil || !strings.Contains(err.Error(), "finding Magnum: the catalog has no such service") {
			t.Errorf("with only a Magnum group, got %v", err)
		}

		world.AddStack(openstacksim.Stack{Name: "plain", Template: exampleTemplate(t), Resource: "workers", Parameters: map[string]string{"flavor": flavor}})
		r.Settings.(*settings.Settings).Heat = []settings.HeatGroup{{Name: "plain", Stack: "plain", Group: cloudprovider.Group{Max: 5}}}
		r.Start()
		check(t, r.Groups.Increase(t.Context(), "plain", 2))
		r.Settle()
		if got := r.Servers("plain"); len(got) != 2 || !told(r, event.GroupTrouble, "finding Magnum") {
			t.Errorf("the stack has %v, and the Events are %v", got, r.Events())
		}
	})
}

// azimuth-cloud/capi-helm-charts#317
func TestClusterOnClusterAPIIsNeverResized(t *testing.T) {
	withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
		world.UseClusterAPI("kube-ab12c")
		if err := r.TryStart(); err == nil || !strings.Contains(err.Error(), "clusterapi provider") || !strings.Contains(err.Error(), "cleanup-only mode") {
			t.Errorf("got %v", err)
		}
		for _, request := range r.Wire.Requests() {
			if request.Method != http.MethodGet && !strings.HasSuffix(request.Path, "/auth/tokens") {
				t.Errorf("%s %s was sent", request.Method, request.Path)
			}
		}
	})
}

// Launchpad magnum#2076052
func TestResizeThatIsNeverAppliedIsReportedAndUndone(t *testing.T) {
	for phrase, faults := range map[string]openstacksim.Faults{
		"never applied": {DropResizes: true}, "Internal Error": {RefuseUpdates: true}, "resources.network": {FailEarly: true},
	} {
		t.Run(phrase, func(t *testing.T) {
			withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
				r.Start()
				victim := r.Servers(defaultWorker)[0]
				attached := func() bool {
					return slices.ContainsFunc(world.Backends(), func(b sim.Backend) bool { return b.Reaches(victim) })
				}
				world.SetFaults(faults)
				r.Delete(defaultWorker, victim)
				r.Until("the backend to go", func() bool { return !attached() })
				r.SettleFully()
				if r.Target(defaultWorker) != 3 || !attached() || r.Cluster.Node(victim.Name).Condemned || !told(r, event.DeletionFailed, phrase) {
					t.Errorf("target %d, attached %t, Node %+v", r.Target(defaultWorker), attached(), r.Cluster.Node(victim.Name))
				}

				r.Increase(defaultWorker, 1)
				r.Settle()
				failed := r.Failed(defaultWorker)
				if len(failed) != 1 || !strings.Contains(failed[0].Failure.Message, phrase) {
					t.Fatalf("the failed instances are %+v", failed)
				}
				check(t, r.Groups.Decrease(t.Context(), r.ID(defaultWorker), -1))

				world.SetFaults(openstacksim.Faults{})
				r.Increase(defaultWorker, 1)
				r.SettleFully()
				if servers := r.Servers(defaultWorker); len(servers) != 4 || servers[0].ID != victim.ID {
					t.Errorf("after a later scale-up the servers are %v", servers)
				}
			})
		})
	}
}

func TestShortTokensCostOneSignInEach(t *testing.T) {
	for lifetime, most := range map[time.Duration]int{time.Minute: 75, 5 * time.Minute: 15, time.Hour: 1} {
		withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
			world.SetTokenLifetime(lifetime)
			r.Start()
			before := len(r.Wire.Requests())
			time.Sleep(time.Hour)
			signIns := slices.DeleteFunc(r.Wire.Requests()[before:], func(request sim.Request) bool {
				return !strings.HasSuffix(request.Path, "/auth/tokens")
			})
			t.Logf("tokens of %v: %d sign-ins in an hour", lifetime, len(signIns))
			if len(signIns) > most || told(r, event.GroupTrouble, "") {
				t.Errorf("want at most %d, and no trouble: %v", most, r.Events())
			}
		})
	}
}

func TestTokensThatEndInMidWorkCostNothing(t *testing.T) {
	withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
		world.SetTokenLifetime(6 * time.Minute)
		r.Start()
		requests := 0
		r.Wire.Meddle(func(*http.Request) sim.Mishap {
			requests++
			if requests%7 == 0 {
				return sim.Mishap{Then: world.RevokeTokens}
			}
			return sim.Mishap{}
		})
		before := r.Servers(defaultWorker)
		r.Delete(defaultWorker, before[1])
		r.Increase(defaultWorker, 1)
		r.SettleFully()
		var keys []string
		for _, s := range r.Servers(defaultWorker) {
			keys = append(keys, s.Key)
		}
		if !slices.Equal(keys, []string{"0", "2", "3"}) || len(world.History()) != 5 {
			t.Errorf("the members are %v after %v", keys, world.History())
		}
	})
}
