package nodegroups_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestOneBadNodeRefusesItsWholeBatch(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		a, b := r.Servers("a"), r.Servers("b")
		template := nodegroups.NodeRef{
			Name: "template-node-for-a-1-upcoming-0", ProviderID: a[1].ProviderID,
			Labels: map[string]string{"cluster-autoscaler.kubernetes.io/template-node": "true"},
		}
		good := r.Ref(a[0])
		expectError(t, ask(t, r, "a", good, r.Ref(b[0])), nodegroups.ErrInvalid, "not a member")
		expectError(t, ask(t, r, "a", good, template), nodegroups.ErrInvalid, "template")
		expectError(t, ask(t, r, "a", good, r.Ref(a[1]), r.Ref(a[2])), nodegroups.ErrInvalid, "minimum of 1")
		expectError(t, ask(t, r, "a", good, nodegroups.NodeRef{Name: a[1].Name, ProviderID: a[2].ProviderID}), nodegroups.ErrRefused, "in doubt")
		expectError(t, ask(t, r, "a", good, nodegroups.NodeRef{Name: a[1].Name, ProviderID: "hrobot://7"}), nodegroups.ErrInvalid, "not a member")
		expectError(t, ask(t, r, "a", good, nodegroups.NodeRef{}), nodegroups.ErrInvalid, "not a member")
		time.Sleep(10 * time.Minute)
		expectSize(t, r, "a", 3)
		expectNoWrite(t, r)
	})
}

func TestASystemUUIDOfAnotherMemberRefusesTheDeletion(t *testing.T) {
	for _, group := range []string{"a", "b"} {
		on(t, counted, rig.Options{}, func(t *testing.T, r *rig.Rig) {
			victim, other := r.Servers("a")[0], r.Servers(group)[1]
			r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.SystemUUID = other.SystemUUID })
			r.Cluster.Remove(other.Name)
			expectError(t, ask(t, r, "a", r.Drain(victim)), nodegroups.ErrRefused, "SystemUUID")
			// The Node may well be running on the other one, which looks unregistered.
			expectError(t, ask(t, r, group, rig.UnregisteredRef(other.ProviderID)), nodegroups.ErrRefused, "is Ready")
			if _, counts := r.Groups.GroupFor(r.Ref(victim)); !counts {
				t.Error("a Node in no group leaves the group short of its target, which stops all scaling")
			}
			_, err := r.Groups.Resolve(r.Ref(victim))
			expectError(t, err, nodegroups.ErrRefused, "SystemUUID")
		})
	}
}

func TestANodeWithNoProviderIDIsFoundByWhatTheWatchKnows(t *testing.T) {
	for _, providerID := range []string{"", "k3s://x"} {
		kubelet := func(s sim.Server, n *machine.Node) bool {
			n.ProviderID = providerID
			if providerID != "" {
				n.ProviderID = "k3s://" + s.Name
			}
			return true
		}
		onBoth(t, rig.Options{Kubelet: kubelet}, func(t *testing.T, r *rig.Rig) {
			victim := r.Servers("a")[1]
			ref := r.Drain(victim)
			for range 2 {
				if err := ask(t, r, "a", ref); err != nil {
					t.Fatal(err)
				}
				r.Settle()
			}
			expectSize(t, r, "a", 2)
			if exists(r, victim) {
				t.Error("the named machine is still there")
			}
		})
	}
}

func TestARepeatedDeletionSucceedsAndChangesNothing(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		ref := r.Drain(r.Servers("a")[0])
		for range 40 {
			if err := ask(t, r, "a", ref, ref); err != nil {
				t.Fatal(err)
			}
			if got := r.Target("a"); got != 2 {
				t.Fatalf("the target is %d", got)
			}
			time.Sleep(3 * time.Second)
			r.Restart()
		}
		r.Settle()
		expectSize(t, r, "a", 2)
	})
}

func TestNothingIsDeletedWhileIdentityCannotBeChecked(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		servers := r.Servers("a")
		r.Delete("a", servers[0])
		r.Cluster.SetDown(true)
		expectError(t, ask(t, r, "a", r.Ref(servers[1])), nodegroups.ErrUnavailable, "identity")
		time.Sleep(10 * time.Minute)
		expectNoWrite(t, r)
		r.Cluster.SetDown(false)
		r.Settle()
		expectSize(t, r, "a", 2)
	})
}

func TestANodeThatIsSchedulableAgainIsSpared(t *testing.T) {
	onBoth(t, rig.Options{Policy: cleanup.Policy{DrainDelay: time.Minute}}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.Delete("a", victim)
		r.Until("it to leave the load balancer", func() bool { return !balanced(r, victim) })
		r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = false })
		r.Settle()
		expectSize(t, r, "a", 3)
		if !balanced(r, victim) || len(r.Events(event.DeletionFailed)) != 1 {
			t.Errorf("back in the load balancer: %t", balanced(r, victim))
		}
		r.Delete("a", victim)
		r.Settle()
		expectSize(t, r, "a", 2)
		if balanced(r, victim) {
			t.Error("the second deletion left its backend")
		}
	})
}

func TestADeletionInDoubtIsNotRepeatedOnceItsNodeIsSchedulableAgain(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		var lost atomic.Bool
		r.Wire.Meddle(func(request *http.Request) sim.Mishap {
			path := request.URL.Path
			deletes := strings.HasSuffix(path, "/resize") || request.Method == http.MethodDelete && strings.HasPrefix(path, "/servers/")
			lost.CompareAndSwap(false, deletes)
			return sim.Mishap{Reset: deletes}
		})
		spared, other := r.Servers("a")[0], r.Servers("a")[1]
		r.Delete("a", spared, other)
		r.Until("the request to be lost", lost.Load)
		r.Cluster.Edit(spared.Name, func(n *machine.Node) { n.Condemned = false })
		r.Wire.Meddle(nil)
		r.Settle()
		expectSize(t, r, "a", 2)
		if !exists(r, spared) || !balanced(r, spared) {
			t.Error("the Node that may have pods again is not in service")
		}
	})
}

func TestAFailureIsHeldBackWhileItsInstanceCannotBeDeleted(t *testing.T) {
	on(t, counted, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		r.World.SoldOut(true)
		r.Increase("a", 1)
		r.Until("the failure", func() bool { return len(r.Failed("a")) == 1 })
		r.Wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Reset: true} })
		time.Sleep(5 * time.Minute)
		if len(r.Failed("a")) != 0 || len(r.Instances("a")) != 4 {
			t.Errorf("instances: %+v", r.Instances("a"))
		}
		r.Wire.Meddle(nil)
		r.Until("the failure to show again", func() bool { return len(r.Failed("a")) == 1 })
	})
}

func TestAMachineThatJoinsAtTheLastMomentIsSpared(t *testing.T) {
	onBoth(t, rig.Options{NoMirror: true}, func(t *testing.T, r *rig.Rig) {
		if err := ask(t, r, "a", rig.UnregisteredRef(r.Servers("a")[0].ProviderID)); err != nil {
			t.Fatal(err)
		}
		r.Mirror.Sync()
		r.Settle()
		expectSize(t, r, "a", 3)
	})
}

func TestFailedInstancesMayGoBelowTheMinimum(t *testing.T) {
	options := rig.Options{Adapt: editing(func(specs []nodegroups.Spec) ([]nodegroups.Spec, error) {
		specs[0].Min = 5
		return specs, nil
	})}
	onBoth(t, options, func(t *testing.T, r *rig.Rig) {
		r.World.SoldOut(true)
		r.Increase("a", 2)
		r.Until("both to fail", func() bool { return len(r.Failed("a")) == 2 })
		failed := r.Failed("a")
		if err := ask(t, r, "a", rig.FailedRef(failed[0].ID), rig.FailedRef(failed[1].ID)); err != nil {
			t.Fatal(err)
		}
		r.Settle()
		expectSize(t, r, "a", 3)
	})
}

func TestFailedInstancesDoNotCountTowardTheMinimum(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		servers := r.Servers("a")
		r.World.SoldOut(true)
		r.Increase("a", 2)
		r.Until("both to fail", func() bool { return len(r.Failed("a")) == 2 })
		expectError(t, ask(t, r, "a", r.Ref(servers[0]), r.Ref(servers[1]), r.Ref(servers[2])), nodegroups.ErrInvalid, "minimum of 1")
	})
}

func TestAPlaceholderNamesItsMachineForAWhile(t *testing.T) {
	onBoth(t, rig.Options{NoMirror: true}, func(t *testing.T, r *rig.Rig) {
		before := r.Servers("a")
		r.Increase("a", 1)
		placeholder := r.Instances("a")[3].ID
		r.Settle()
		if now := r.Instances("a"); len(now) != 4 || now[3].ID == placeholder {
			t.Fatalf("instances: %+v", now)
		}
		if group, ok := r.Groups.GroupFor(rig.UnregisteredRef(placeholder)); !ok || group.ID != r.ID("a") {
			t.Errorf("%s is in %+v", placeholder, group)
		}
		if err := ask(t, r, "a", rig.UnregisteredRef(placeholder)); err != nil {
			t.Fatal(err)
		}
		r.Settle()
		expectSize(t, r, "a", 3)
		for _, s := range before {
			if !exists(r, s) {
				t.Errorf("%s went in its place", s.Name)
			}
		}
	})
}

func TestScaleUpsAreBrakedWhileMachinesKeepFailingToJoin(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		// The token has expired: machines boot and never join.
		r.Mirror.SetKubelet(func(sim.Server, *machine.Node) bool { return false })
		round := func() {
			r.Increase("a", 2)
			r.Settle()
			for _, i := range r.Instances("a") {
				if i.Node == "" {
					if err := ask(t, r, "a", rig.UnregisteredRef(i.ID)); err != nil {
						t.Fatal(err)
					}
				}
			}
			r.Settle()
		}
		increase := func() error { return r.Groups.Increase(t.Context(), r.ID("a"), 1) }
		round()
		for _, brake := range []time.Duration{10 * time.Minute, 20 * time.Minute} {
			round()
			r.Restart()
			time.Sleep(brake - 3*time.Minute)
			expectError(t, increase(), nodegroups.ErrRefused, "never joined")
			time.Sleep(3 * time.Minute)
		}
		r.Mirror.SetKubelet(nil)
		r.Increase("a", 1)
		r.Settle()
		time.Sleep(time.Minute)
		r.Mirror.SetKubelet(func(sim.Server, *machine.Node) bool { return false })
		round()
		if err := increase(); err != nil {
			t.Errorf("a machine that joined did not release the brake: %v", err)
		}
		if got := len(r.Events(event.ScaleUpBraked)); got != 2 {
			t.Errorf("%d Events", got)
		}
	})
}
