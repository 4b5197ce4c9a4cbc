package nodegroups_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// meddling is a counted driver whose changes pass through a test.
type meddling struct {
	nodegroups.Driver
	apply func(context.Context, nodegroups.Driver, nodegroups.Change) error
}

func (m meddling) Apply(ctx context.Context, c nodegroups.Change) error {
	return m.apply(ctx, m.Driver, c)
}

func meddlingWithA(apply func(context.Context, nodegroups.Driver, nodegroups.Change) error) rig.Options {
	return rig.Options{Adapt: editing(func(specs []nodegroups.Spec) ([]nodegroups.Spec, error) {
		specs[0].Driver = meddling{specs[0].Driver, apply}
		return specs, nil
	})}
}

func TestAGroupFreezesWhenAnotherMemberThanTheNamedOneGoes(t *testing.T) {
	options := meddlingWithA(func(ctx context.Context, d nodegroups.Driver, c nodegroups.Change) error {
		if seen, err := d.Observe(ctx); err == nil && len(c.Delete) > 0 {
			c.Delete = seen.Members[len(seen.Members)-1:]
		}
		return d.Apply(ctx, c)
	})
	on(t, counted, options, func(t *testing.T, r *rig.Rig) {
		servers := r.Servers("a")
		r.Delete("a", servers[0])
		r.Until("the freeze", func() bool { return len(r.Events(event.GroupFrozen)) > 0 })
		r.Restart()
		expectError(t, r.Groups.Increase(t.Context(), r.ID("a"), 1), nodegroups.ErrRefused, "frozen: members [2] went")
		r.Increase("b", 1)
		r.Settle()
		expectSize(t, r, "a", 2)
		if !exists(r, servers[0]) || !balanced(r, servers[0]) || r.Cluster.Node(servers[0].Name).Condemned {
			t.Error("the named machine is not back in service")
		}
		expectSize(t, r, "b", 3)

		if err := r.Groups.Release(t.Context(), r.ID("a")); err != nil {
			t.Fatal(err)
		}
		r.Increase("a", 1)
		r.Settle()
		expectSize(t, r, "a", 3)
	})
}

func TestAGroupThatCannotBeChangedStopsNoOther(t *testing.T) {
	options := meddlingWithA(func(ctx context.Context, _ nodegroups.Driver, _ nodegroups.Change) error {
		<-ctx.Done()
		return ctx.Err()
	})
	on(t, counted, options, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.Delete("a", victim)
		r.Increase("b", 2)
		r.Until("the other group to grow", func() bool { return len(r.Servers("b")) == 4 })

		work := r.Groups.Status()[0].Work
		if len(work) != 1 || work[0].Node != victim.Name || work[0].Step != "asking the cloud" {
			t.Fatalf("work: %+v", work)
		}
		if err := r.Engine.Drop(t.Context(), r.ID("a")+"/"+work[0].Key); err != nil {
			t.Fatal(err)
		}
		time.Sleep(20 * time.Minute)
		if balanced(r, victim) {
			t.Error("a Node that still has the autoscaler's taint is a backend again")
		}
		r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = false })
		time.Sleep(15 * time.Second)
		if !balanced(r, victim) {
			t.Error("its backend has not returned")
		}
		expectSize(t, r, "a", 3)
	})
}

func TestAMachineThatCannotBeDeletedReturnsToService(t *testing.T) {
	on(t, named, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.World.Protect(victim.ID)
		routes := r.World.Routes()
		r.Delete("a", victim)
		r.Settle()
		expectSize(t, r, "a", 3)
		if !balanced(r, victim) || r.Cluster.Node(victim.Name).Condemned || !slices.Equal(routes, r.World.Routes()) {
			t.Error("it is not back in service")
		}
		if told := r.Events(event.DeletionFailed); len(told) != 1 || told[0].Object.Name != victim.Name || !strings.Contains(told[0].Message, "protect") {
			t.Errorf("Events: %+v", told)
		}
		expectError(t, ask(t, r, "a", r.Ref(victim)), nodegroups.ErrRefused, "has just failed")
	})
}

func TestAMachineThatIsCancelledWhileInDoubtIsDeletedWhenItComes(t *testing.T) {
	onBoth(t, rig.Options{NoMirror: true}, func(t *testing.T, r *rig.Rig) {
		var sent atomic.Bool
		r.Wire.Meddle(func(request *http.Request) sim.Mishap {
			if isWrite(request.Method, request.URL.Path) || sent.Load() {
				return sim.Mishap{Reset: true, Delivered: !sent.Swap(true)}
			}
			return sim.Mishap{}
		})
		r.Increase("a", 1)
		r.Until("the request", sent.Load)
		if err := ask(t, r, "a", rig.UnregisteredRef(r.Instances("a")[3].ID)); err != nil || r.Target("a") != 3 {
			t.Fatalf("%v, and a target of %d", err, r.Target("a"))
		}
		r.Until("the machine", func() bool { return len(r.Servers("a")) == 4 })
		unwanted := r.Servers("a")[3]
		r.Wire.Meddle(nil)
		r.Settle()
		expectSize(t, r, "a", 3)
		if exists(r, unwanted) {
			t.Error("another machine went in its place")
		}
	})
}

func TestAChangeFromOutsideIsAdopted(t *testing.T) {
	onBoth(t, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		r.World.Grow("a")
		time.Sleep(10 * time.Minute)
		expectSize(t, r, "a", 4)
		expectNoWrite(t, r)
	})
}

func TestGroupsComeAndGoWithTheirSource(t *testing.T) {
	var listed atomic.Int32
	listed.Store(1)
	options := rig.Options{Policy: cleanup.Policy{DrainDelay: 5 * time.Minute}, Adapt: editing(func(specs []nodegroups.Spec) ([]nodegroups.Spec, error) {
		if listed.Load() == 0 {
			return nil, fault.Wrap(fault.TryLater, "", errors.New("outage"))
		}
		return specs[:listed.Load()], nil
	})}
	on(t, named, options, func(t *testing.T, r *rig.Rig) {
		offered := func(list, want int) {
			t.Helper()
			listed.Store(int32(list))
			time.Sleep(90 * time.Second)
			if len(r.Groups.Groups()) != want {
				t.Fatalf("groups: %+v", r.Groups.Groups())
			}
		}
		offered(2, 2)
		offered(0, 2)
		victim := r.Servers("b")[0]
		r.Delete("b", victim)
		offered(1, 1)
		r.Until("the retired group to finish its work", func() bool { return !exists(r, victim) })
		r.Settle()
		expectError(t, r.Groups.Increase(t.Context(), r.ID("b"), 1), nodegroups.ErrRefused, "no longer listed")
		offered(2, 2)
		r.Increase("b", 1)
		r.Settle()
		expectSize(t, r, "b", 2)
	})
}

func TestADroppedDeletionThatTheCloudStillCarriesOutFreezesNothing(t *testing.T) {
	on(t, counted, rig.Options{}, func(t *testing.T, r *rig.Rig) {
		victim := r.Servers("a")[0]
		r.Delete("a", victim)
		r.Until("the resize", func() bool {
			return slices.ContainsFunc(r.Wire.Requests(), func(q sim.Request) bool { return strings.HasSuffix(q.Path, "/resize") })
		})
		time.Sleep(time.Second)
		if err := r.Groups.Drop(t.Context(), r.ID("a"), victim.Key); err != nil {
			t.Fatal(err)
		}
		r.Until("the machine to go", func() bool { return !exists(r, victim) })
		r.Settle()
		expectSize(t, r, "a", 2)
		if len(r.Events(event.GroupFrozen)) > 0 {
			t.Errorf("the group froze: %v", r.Events(event.GroupFrozen))
		}
	})
}
