package cleanup_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func twoGroups(size int) sim.Layout {
	return sim.Layout{Groups: []sim.Group{{Name: "a", Max: 99, Size: size}, {Name: "b", Max: 9, Size: 1}}}
}

func exists(r *rig.Rig, server sim.Server) bool {
	return slices.ContainsFunc(r.World.Servers(), func(other sim.Server) bool { return other.ID == server.ID })
}

// isDeletion reports whether a request deletes a Hetzner server.
func isDeletion(method, path string) bool {
	return method == http.MethodDelete && strings.HasPrefix(path, "/servers/")
}

// sentAfter returns how long after began each matching request was sent.
func sentAfter(r *rig.Rig, began time.Time, matches func(method, path string) bool) (times []time.Duration) {
	for _, request := range r.Wire.Requests() {
		if matches(request.Method, request.Path) {
			times = append(times, request.At.Sub(began))
		}
	}
	return times
}

func TestNoServerGoesWithItsTargetWhateverHappensInALongQueue(t *testing.T) {
	const count = 50
	for name, tt := range map[string]struct {
		cloudDown, kubernetesDown time.Duration
		one503                    bool
	}{
		"the cloud is down":      {cloudDown: 10 * time.Second},
		"it is down for long":    {cloudDown: 10 * time.Minute},
		"Kubernetes is down":     {kubernetesDown: 5 * time.Second},
		"that is down for long":  {kubernetesDown: 10 * time.Minute},
		"one removal gets a 503": {one503: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				world := hetznersim.NewWorld(twoGroups(count))
				r := rig.New(t, rig.Options{World: world})
				trouble := time.Now().Add(125 * time.Second)
				var struck atomic.Bool
				r.Wire.Meddle(func(request *http.Request) sim.Mishap {
					since := time.Since(trouble)
					down := since >= 0 && since < tt.cloudDown
					removal := since >= 0 && strings.HasSuffix(request.URL.Path, "remove_target")
					if down || (tt.one503 && removal && !struck.Swap(true)) {
						return sim.Mishap{Status: http.StatusServiceUnavailable}
					}
					return sim.Mishap{}
				})
				r.Delete("a", r.Servers("a")...)
				time.Sleep(time.Until(trouble))
				r.Cluster.SetDown(tt.kubernetesDown > 0)
				time.Sleep(tt.kubernetesDown)
				r.Cluster.SetDown(false)
				r.Settle()
				// Hetzner can't remove the target of a server that is gone.
				if left, backends := r.Servers("a"), world.Backends(); len(left) > 0 || len(backends) != 1 {
					t.Errorf("%d servers and %d targets are left", len(left), len(backends))
				}
			})
		})
	}
}

// failingHook has one leftover for each machine, and can't remove some.
type failingHook struct{ fails func(machineID string) bool }

func (failingHook) Name() string { return "failing" }

func (failingHook) Find(_ context.Context, survey cleanup.Survey) (found []cleanup.Leftover, _ error) {
	for _, d := range survey.Departures {
		if survey.Step == cleanup.Before {
			found = append(found, cleanup.Leftover{MachineID: d.Machine.ID, Key: d.Machine.ID, What: "a notice"})
		}
	}
	return found, nil
}

func (h failingHook) Remove(_ context.Context, l cleanup.Leftover) error {
	if h.fails(l.MachineID) {
		return fault.Errorf(fault.TryLater, "503")
	}
	return nil
}

func TestAFlakyCloudDoesNotRestartTheWaitForAFailingHook(t *testing.T) {
	const seeds = 10
	var total time.Duration
	for seed := range uint64(seeds) {
		synctest.Test(t, func(t *testing.T) {
			hook := failingHook{func(string) bool { return true }}
			r := rig.New(t, rig.Options{World: openstacksim.NewWorld(twoGroups(3)), Hooks: []cleanup.Hook{hook}})
			var mu sync.Mutex
			dice := rand.New(rand.NewPCG(seed, 0))
			r.Wire.Meddle(func(*http.Request) sim.Mishap {
				mu.Lock()
				defer mu.Unlock()
				if dice.IntN(20) == 0 {
					return sim.Mishap{Status: http.StatusServiceUnavailable}
				}
				return sim.Mishap{}
			})
			victim, began := r.Servers("a")[1], time.Now()
			r.Delete("a", victim)
			r.Until("the machine to go", func() bool { return !exists(r, victim) })
			took := time.Since(began)
			total += took
			if took < 2*time.Minute || took > 6*time.Minute {
				t.Errorf("seed %d: it took %v", seed, took)
			}
		})
	}
	if mean := total / seeds; mean > 3*time.Minute {
		t.Errorf("it took %v on average", mean)
	}
	t.Logf("on average %v", total/seeds)
}

func TestAHookThatWorksForOthersDoesNotProlongTheWaitOfOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := hetznersim.NewWorld(twoGroups(30))
		victim := world.Servers()[0]
		hook := failingHook{func(id string) bool { return id == victim.ID }}
		r := rig.New(t, rig.Options{World: world, Hooks: []cleanup.Hook{hook}})
		r.Delete("a", victim)
		for _, other := range r.Servers("a")[1:15] {
			r.Delete("a", other)
			time.Sleep(10 * time.Second)
		}
		if exists(r, victim) {
			t.Error("it is still there after 140 s")
		}
	})
}

func TestEachServerGoesAsSoonAsItsOwnTargetHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.Options{World: hetznersim.NewWorld(twoGroups(10))})
		time.Sleep(time.Minute)
		began := time.Now()
		r.Delete("a", r.Servers("a")...)
		r.Settle()
		sent := sentAfter(r, began, isDeletion)
		for i, after := range sent {
			// Each target takes Hetzner 5 s.
			if limit := time.Duration(i+1)*5500*time.Millisecond + 2*time.Second; after > limit {
				t.Errorf("deletion %d was sent after %v, want at most %v", i+1, after, limit)
			}
		}
		if len(sent) != 10 {
			t.Errorf("%d deletions were sent", len(sent))
		}
	})
}

func TestTenLoadBalancersAreEmptiedAsFastAsOne(t *testing.T) {
	took := map[int]time.Duration{}
	for _, balancers := range []int{1, 10} {
		synctest.Test(t, func(t *testing.T) {
			world := hetznersim.NewWorld(twoGroups(20))
			r := rig.Prepare(t, rig.Options{World: world})
			for i := 1; i < balancers; i++ {
				id := world.AddBalancer(fmt.Sprint("other-", i), fmt.Sprint("uid-", i), 25)
				for _, target := range world.Targets(world.BalancerID()) {
					world.AddTarget(id, target)
				}
			}
			r.Start()
			began := time.Now()
			r.Delete("a", r.Servers("a")...)
			r.Settle()
			took[balancers] = slices.Max(sentAfter(r, began, isDeletion))
			removals := sentAfter(r, began, func(_, path string) bool { return strings.HasSuffix(path, "remove_target") })
			if len(removals) != 20*balancers {
				t.Errorf("%d targets were removed from %d load balancers", len(removals), balancers)
			}
		})
	}
	if took[10] > took[1]*11/10 {
		t.Errorf("by number of load balancers, the last deletion was sent after %v", took)
	}
}

func TestAScaleUpDoesNotWaitForAMachineThatStillHasItsAddress(t *testing.T) {
	for _, drainDelay := range []time.Duration{0, 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			r := rig.New(t, rig.Options{World: hetznersim.NewWorld(twoGroups(3)), Policy: cleanup.Policy{DrainDelay: drainDelay}})
			time.Sleep(time.Minute)
			r.Delete("a", r.Servers("a")[0])
			time.Sleep(time.Second)
			began := time.Now()
			r.Increase("b", 1)
			r.SettleFully()
			sent := sentAfter(r, began, func(method, path string) bool { return method == http.MethodPost && path == "/servers" })
			if len(sent) != 1 || sent[0] > time.Second {
				t.Errorf("with a drain delay of %v, the create was sent after %v", drainDelay, sent)
			}
			if routes := r.World.Routes(); len(routes) != len(r.World.Servers()) {
				t.Errorf("the routes are %v", routes)
			}
		})
	}
}

// stuckBalancer hangs at each removal from one load balancer.
type stuckBalancer struct {
	cleanup.Balancers
	id string
}

func (s stuckBalancer) RemoveBackend(ctx context.Context, backend cleanup.Backend) error {
	if backend.Balancer != s.id {
		return s.Balancers.RemoveBackend(ctx, backend)
	}
	retry.Wait(ctx, 2*time.Minute, nil)
	return fault.Errorf(fault.TryLater, "the load balancer is still busy")
}

func TestAStuckLoadBalancerLeavesNoTargetInAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := hetznersim.NewWorld(twoGroups(50))
		stuck := world.AddBalancer("stuck", "", 150)
		for _, server := range world.Servers() {
			id, _ := hetznerclient.ParseID(server.ID)
			world.AddTarget(stuck, hetznersim.Target{ServerID: id})
		}
		r := rig.New(t, rig.Options{World: world, Adapt: func(a *cloudprovider.Account) {
			a.Cloud.Balancers = stuckBalancer{a.Cloud.Balancers, hetznerclient.FormatID(stuck)}
		}})
		r.Delete("a", r.Servers("a")...)
		r.Until("the servers to go", func() bool { return len(r.Servers("a")) == 0 })
		if left := world.Backends(); len(left) != 1 {
			t.Errorf("the healthy load balancer has %d targets", len(left))
		}
	})
}
