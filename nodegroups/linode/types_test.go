package linode_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// withOnePool runs a group that exists only through its one pool.
func withOnePool(t *testing.T, test func(*testing.T, *rig.Rig, *linodesim.World)) {
	synctest.Test(t, func(t *testing.T) {
		world := linodesim.NewWorldWith(layout(1), oneNodePools)
		settings, _ := world.Settings(sim.URL)
		settings.(*linode.Settings).OneNodePools = &linode.OneNodePools{Max: 9}
		test(t, rig.New(t, rig.Options{World: world, Settings: settings, Store: journal.NewMemory()}), world)
	})
}

func TestADeletionOutlivesTheLastPoolAndARestart(t *testing.T) {
	withOnePool(t, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		lost, victim := loseReplies(r), r.Servers(workers)[0]
		r.Delete(workers, victim)
		<-lost
		r.Restart()
		time.Sleep(5 * time.Minute)
		equal(t, []int{len(r.Events(event.MachineDeleted)), len(r.Groups.Status()), len(world.Servers()), len(world.Backends())}, []int{1, 0, 0, 0})
		if err := r.Groups.Delete(t.Context(), r.ID(workers), []nodegroups.NodeRef{r.Ref(victim)}); err != nil {
			t.Errorf("repeating the deletion: %v", err)
		}

		time.Sleep(time.Hour)
		r.Restart()
		time.Sleep(time.Minute)
		if _, err := r.Groups.TargetSize(r.ID(workers)); !errors.Is(err, nodegroups.ErrUnknownGroup) {
			t.Errorf("the group is still on the roster: %v", err)
		}
	})
}

func TestAScaleUpOutlivesTheLastPoolAndARestart(t *testing.T) {
	withOnePool(t, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		r.Wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusTooManyRequests} })
		r.Increase(workers, 2)
		r.Stop()
		r.Wire.Meddle(nil)
		world.Destroy(world.Servers()[0].ID)
		time.Sleep(time.Minute)
		r.Start()
		time.Sleep(5 * time.Minute)
		equal(t, []int{len(r.Groups.Groups()), r.Target(workers), len(world.Servers())}, []int{1, 2, 2})
	})
}

func TestATypeWithNoPoolIsOfferedWhileItHasAFailureToShow(t *testing.T) {
	withOnePool(t, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		r.Delete(workers, r.Servers(workers)...)
		world.SoldOut(true)
		r.Increase(workers, 1)
		time.Sleep(5 * time.Minute)
		failed := r.Failed(workers)
		if len(r.Groups.Groups()) != 1 || len(failed) != 1 {
			t.Fatalf("groups %v, failed instances %v", r.Groups.Groups(), failed)
		}
		if err := r.Groups.Delete(t.Context(), r.ID(workers), []nodegroups.NodeRef{rig.FailedRef(failed[0].ID)}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Minute)
		equal(t, len(r.Groups.Groups()), 0)
	})
}

func TestATypeWithNoPoolAndADamagedJournalShowsAsFrozen(t *testing.T) {
	withOnePool(t, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		r.Stop()
		world.Destroy(world.Servers()[0].ID)
		name := journal.Name("group", "linode/"+r.ID(workers))
		_, version, _ := r.Store.Read(t.Context(), name)
		if _, err := r.Store.Write(t.Context(), name, []byte("{"), version); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		r.Start()
		time.Sleep(time.Hour)
		if status := r.Groups.Status(); len(status) != 1 || status[0].Frozen == "" {
			t.Errorf("status: %+v", status)
		}
	})
}
