package nodegroups_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestANameAndAProviderIDOfTwoMachinesAreRefused(t *testing.T) {
	on(t, named, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		one, other := r.Servers("a")[0], r.Servers("a")[1]
		for _, tt := range []struct{ asked, onNode string }{
			{"k3s://" + other.Name, "k3s://" + one.Name},
			{"rke2://" + other.Name, ""},
			{"", "k3s://" + other.Name},
			{"k3s://" + one.Name, other.ProviderID},
			{other.ProviderID, ""},
		} {
			r.Cluster.Edit(one.Name, func(n *machine.Node) { n.ProviderID = tt.onNode })
			expectError(t, ask(t, r, "a", nodegroups.NodeRef{Name: one.Name, ProviderID: tt.asked}), nodegroups.ErrRefused, "identity is in doubt")
		}
		r.Settle()
		expectSize(t, r, "a", 3)
		if r.Cluster.Node(one.Name).SparedUntil.IsZero() {
			t.Error("the autoscaler would drain that Node again")
		}
	})
	on(t, named, rig.Options{NoKubernetes: true}, func(t *testing.T, r *rig.Rig) {
		one, other := r.Servers("a")[0], r.Servers("a")[1]
		for _, providerID := range []string{"k3s://" + other.Name, other.ProviderID} {
			expectError(t, ask(t, r, "a", nodegroups.NodeRef{Name: one.Name, ProviderID: providerID}), nodegroups.ErrRefused, "identity is in doubt")
		}
		if err := ask(t, r, "a", nodegroups.NodeRef{Name: one.Name, ProviderID: "k3s://" + strings.ToUpper(one.Name)}); err != nil {
			t.Error(err)
		}
	})
}

func TestAMachineWhoseNodeHasNoProviderIDCountsOnceAndIsNeverDeletedAsUnregistered(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		server := r.Servers("a")[0]
		r.Cluster.Edit(server.Name, func(n *machine.Node) { n.ProviderID, n.Ready = "", false })
		i := slices.IndexFunc(r.Instances("a"), func(i nodegroups.Instance) bool { return i.Node == server.Name })
		if listed := r.Instances("a")[i]; listed.ID != "" || len(r.Instances("a")) != 3 {
			t.Errorf("it is listed as %+v", listed)
		}
		expectError(t, ask(t, r, "a", rig.UnregisteredRef(server.ProviderID)), nodegroups.ErrRefused, "has not been drained")
	})
}

func TestADecreaseDeletesNothingThatTheCloudMayHaveAccepted(t *testing.T) {
	for _, lostReply := range []bool{false, true} {
		onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
			asked := make(chan struct{}, 10)
			r.Wire.Meddle(func(request *http.Request) sim.Mishap {
				creates := request.Method == http.MethodPost && !strings.HasSuffix(request.URL.Path, "/tokens")
				if !creates {
					return sim.Mishap{}
				}
				return sim.Mishap{Delivered: true, Reset: lostReply, Then: func() { asked <- struct{}{} }}
			})
			r.Increase("a", 2)
			<-asked
			if err := r.Groups.Decrease(t.Context(), r.ID("a"), -2); err != nil {
				t.Fatal(err)
			}
			r.Wire.Meddle(nil)
			time.Sleep(5 * time.Minute)
			made := len(r.Servers("a"))
			expectSize(t, r, "a", made)
			if history := r.World.History(); made < 4 || slices.ContainsFunc(history, func(c sim.Change) bool { return c.Deleted }) {
				t.Errorf("the history is %+v", history)
			}
		})
	}
}

// zeroOrMax gives every group that option.
type zeroOrMax struct{ nodegroups.Source }

func (s zeroOrMax) Groups(ctx context.Context) ([]nodegroups.Spec, error) {
	specs, err := s.Source.Groups(ctx)
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Options.ZeroOrMaxNodeScaling = new(true)
	}
	return specs, err
}

func TestAWholeGroupThatIsGivenUpLosesOnlyTheMachinesThatHaveNoNode(t *testing.T) {
	options := rig.Options{Adapt: func(a *cloudprovider.Account) { a.Source = zeroOrMax{a.Source} }}
	onBoth(t, options, func(t *testing.T, r *rig.Rig) {
		joined := r.Servers("a")
		r.Cluster.Edit(joined[0].Name, func(n *machine.Node) { n.ProviderID = "" })
		r.Mirror.SetKubelet(func(sim.Server, *machine.Node) bool { return false })
		r.Increase("a", 2)
		r.Settle()
		var all []nodegroups.NodeRef
		for _, instance := range r.Instances("a") {
			all = append(all, nodegroups.NodeRef{Name: instance.ID, ProviderID: instance.ID})
		}
		if err := ask(t, r, "a", all...); err != nil {
			t.Fatal(err)
		}
		r.Settle()
		if left := r.Servers("a"); !slices.EqualFunc(left, joined, func(a, b sim.Server) bool { return a.ID == b.ID }) {
			t.Errorf("left: %v", left)
		}
	})
}

func TestTheNodeOfAMachineThatIsBeingDestroyedStaysUnschedulable(t *testing.T) {
	onBoth(t, rig.Options{KeepNodes: true}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.Wire.Meddle(func(request *http.Request) sim.Mishap {
			deletes := strings.HasPrefix(request.URL.Path, "/servers/") && request.Method == http.MethodDelete
			if !deletes && !strings.HasSuffix(request.URL.Path, "/resize") {
				return sim.Mishap{}
			}
			if !r.Cluster.Node(victim.Name).Deleting {
				t.Error("the deletion was sent before the Node had tidyscale's taint")
			}
			// The autoscaler restarts.
			r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = false })
			return sim.Mishap{}
		})
		r.Delete("a", victim)
		r.Settle()
		expectSize(t, r, "a", 2)
		if !r.Cluster.Node(victim.Name).Deleting {
			t.Error("the taint was lifted")
		}
	})
}

func TestAStrayTaintOfOursIsLifted(t *testing.T) {
	onBoth(t, rig.Options{}, func(_ *testing.T, r *rig.Rig) {
		name := r.Servers("a")[0].Name
		r.Cluster.Edit(name, func(n *machine.Node) { n.Deleting = true })
		r.Until("the taint to go", func() bool { return !r.Cluster.Node(name).Deleting })
	})
}

func TestANodeWhoseMachineCannotBeDeletedIsSparedForADay(t *testing.T) {
	on(t, named, rig.Options{Tick: 10 * time.Second}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.World.Protect(victim.ID)
		r.Delete("a", victim)
		r.Settle()
		r.Restart()
		time.Sleep(23 * time.Hour)
		if node := r.Cluster.Node(victim.Name); node.SparedUntil.IsZero() || node.Deleting || node.Condemned {
			t.Errorf("the Node is %+v", node)
		}
		time.Sleep(time.Hour + time.Minute)
		if until := r.Cluster.Node(victim.Name).SparedUntil; !until.IsZero() {
			t.Errorf("it is still spared, until %v", until)
		}
	})
}

func TestAGroupThatTakesNoDeletionIsAtItsMinimum(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		minimum := func() int {
			group, _ := r.Groups.GroupFor(r.Ref(r.Servers("a")[0]))
			if listed := r.Groups.Groups()[0]; listed != group {
				t.Errorf("the list has %+v, and the Node's group is %+v", listed, group)
			}
			return group.Min
		}
		configured := minimum()
		for name, fail := range map[string]func(bool){
			"Kubernetes": r.Cluster.SetDown,
			"the cloud": func(down bool) {
				r.Wire.Meddle(func(*http.Request) sim.Mishap {
					return map[bool]sim.Mishap{true: {Status: http.StatusUnauthorized}}[down]
				})
			},
		} {
			fail(true)
			time.Sleep(10 * time.Minute)
			if got := minimum(); got != 3 {
				t.Errorf("without %s the minimum is %d", name, got)
			}
			fail(false)
			r.Until("the minimum to return", func() bool { return minimum() == configured })
		}
	})
}

func TestOneScaleUpThatFailsInTwoCallsBrakesNothing(t *testing.T) {
	for _, restart := range []bool{false, true} {
		onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
			r.Mirror.SetKubelet(func(sim.Server, *machine.Node) bool { return false })
			giveUp := func(server sim.Server) {
				if err := ask(t, r, "a", rig.UnregisteredRef(server.ProviderID)); err != nil {
					t.Fatal(err)
				}
				r.Settle()
			}
			r.Increase("a", 2)
			r.Settle()
			first := r.Servers("a")[3:]
			giveUp(first[0])
			if restart {
				r.Restart()
			}
			r.Increase("a", 1)
			r.Settle()
			giveUp(first[1])
			if braked := r.Events(event.ScaleUpBraked); len(braked) > 0 {
				t.Fatalf("after one scale-up: %+v", braked)
			}
			giveUp(r.Servers("a")[3])
			expectError(t, r.Groups.Increase(t.Context(), r.ID("a"), 1), nodegroups.ErrRefused, "never joined")
		})
	}
}

func TestACallerThatHangsUpIsNoTroubleOfTheGroups(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		gone, hangUp := context.WithCancel(t.Context())
		hangUp()
		if r.Groups.Increase(gone, r.ID("a"), 1) == nil || r.Groups.Decrease(gone, r.ID("a"), -1) == nil {
			t.Error("a call succeeded")
		}
		if trouble, told := r.Groups.Status()[0].Trouble, r.Events(event.GroupTrouble); trouble != "" || len(told) > 0 {
			t.Errorf("the trouble is %q, and the Events are %+v", trouble, told)
		}
	})
}

func TestADeletionThatAScaleUpMadeRoomForGoesAfterIt(t *testing.T) {
	on(t, counted, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		r.Wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusServiceUnavailable} })
		old := r.Servers("a")
		r.Increase("a", 1)
		r.Delete("a", old...)
		time.Sleep(30 * time.Second)
		r.Wire.Meddle(nil)
		r.Settle()
		expectSize(t, r, "a", 1)
		if history := r.World.History(); history[len(old)].Deleted || len(r.Events(event.DeletionFailed)) > 0 {
			t.Errorf("the history is %+v", history)
		}
	})
}

func TestANotReadyNodeWithAMisspeltProviderIDIsNotDeletedAsUnregistered(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		server := r.Servers("a")[0]
		r.Cluster.Edit(server.Name, func(n *machine.Node) { n.ProviderID, n.Ready = "misspelt://"+server.ID, false })
		expectError(t, ask(t, r, "a", rig.UnregisteredRef(server.ProviderID)), nodegroups.ErrRefused, "has not been drained")
	})
}

func TestADecreaseLeavesTheMembersWhoseMachinesAreBeingMade(t *testing.T) {
	on(t, counted, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		r.Increase("a", 2)
		r.Until("the members to be listed", func() bool { return len(r.Groups.Status()[0].Work) == 0 })
		if made := len(r.Servers("a")); made != 3 {
			t.Fatalf("%d machines exist already", made)
		}
		if err := r.Groups.Decrease(t.Context(), r.ID("a"), -2); err != nil {
			t.Fatal(err)
		}
		r.Settle()
		expectSize(t, r, "a", 5)
	})
}

func TestTheMarksGoFromANodeWhoseMachineHasLeftItsGroup(t *testing.T) {
	on(t, named, rig.Options{Tick: 10 * time.Second}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.SparedUntil = time.Now().Add(time.Hour) })
		r.Wire.Meddle(func(request *http.Request) sim.Mishap {
			if request.Method != http.MethodDelete {
				return sim.Mishap{}
			}
			return sim.Mishap{Status: http.StatusGatewayTimeout, Then: func() { r.World.(*hetznersim.World).SetLabels(victim.ID, nil) }}
		})
		r.Delete("a", victim)
		time.Sleep(2 * time.Hour)
		if err := r.Groups.Drop(t.Context(), r.ID("a"), victim.Key); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if node := r.Cluster.Node(victim.Name); node.Deleting || !node.SparedUntil.IsZero() {
			t.Errorf("the Node is %+v", node)
		}
	})
}

func TestAWholeGroupThatCannotBeReadIsGivenUpWithoutAnError(t *testing.T) {
	options := rig.Options{Adapt: func(a *cloudprovider.Account) { a.Source = zeroOrMax{a.Source} }}
	onBoth(t, options, func(t *testing.T, r *rig.Rig) {
		r.Mirror.SetKubelet(func(sim.Server, *machine.Node) bool { return false })
		r.Increase("a", 1)
		r.Settle()
		r.Wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusServiceUnavailable} })
		time.Sleep(10 * time.Minute)
		if err := ask(t, r, "a", rig.UnregisteredRef(r.Servers("a")[3].ProviderID)); err != nil || r.Target("a") != 4 {
			t.Errorf("%v, and a target of %d", err, r.Target("a"))
		}
	})
}
