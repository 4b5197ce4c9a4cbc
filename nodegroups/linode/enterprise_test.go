package linode_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func enterprise(t *testing.T, group sim.Group, options linodesim.Options, test func(*testing.T, *rig.Rig, *linodesim.World)) {
	synctest.Test(t, func(t *testing.T) {
		group.Name, options.Enterprise = workers, true
		world := linodesim.NewWorldWith(sim.Layout{Groups: []sim.Group{group}}, options)
		test(t, rig.New(t, rig.Options{World: world}), world)
	})
}

func TestAnEnterprisePoolShrinksToZeroAndGrowsBack(t *testing.T) {
	enterprise(t, sim.Group{Max: 3, Size: 1}, linodesim.Options{}, func(t *testing.T, r *rig.Rig, _ *linodesim.World) {
		r.Delete(workers, r.Servers(workers)...)
		r.Settle()
		equal(t, len(r.Servers(workers)), 0)
		r.Increase(workers, 1)
		r.Settle()
		equal(t, len(r.Servers(workers)), 1)
	})
}

func TestAOneNodePoolOnEnterpriseHasTheClustersVersion(t *testing.T) {
	enterprise(t, sim.Group{Max: 3}, oneNodePools, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		r.Increase(workers, 2)
		r.Settle()
		equal(t, len(r.Servers(workers)), 2)
		for _, pool := range world.Pools() {
			equal(t, []string{pool.K8sVersion, pool.UpdateStrategy}, []string{linodesim.EnterpriseVersion, "on_recycle"})
		}
	})
}

func TestAStandardClusterNeedsNoBetaAPI(t *testing.T) {
	run(t, 1, oneNodePools, func(f *fixture) {
		f.wire.Meddle(func(r *http.Request) sim.Mishap {
			if strings.HasPrefix(r.URL.Path, "/v4beta/") {
				return sim.Mishap{Status: http.StatusNotFound}
			}
			return sim.Mishap{}
		})
		f.must(f.grow(1, "tidyscale-a"))
		equal(f, len(f.world.Pools()), 2)
	})
}

func TestALabelledPoolThatListsNoNodesAtARestartIsNotTakenForEmpty(t *testing.T) {
	enterprise(t, sim.Group{Max: 3}, linodesim.Options{}, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		pool := world.PoolID(workers)
		world.EditPool(pool, func(p *linodesim.Pool) { p.Label = "web" })
		r.Increase(workers, 3)
		r.Settle()
		world.EditPool(pool, func(p *linodesim.Pool) { p.Label = "renamed" })

		world.HideNodes(time.Minute)
		r.Restart()
		if err := r.Groups.Increase(t.Context(), workers, 2); err == nil {
			t.Error("a scale-up of a full pool was accepted")
		}
		time.Sleep(5 * time.Minute)
		equal(t, []int{world.Pools()[pool].Count, r.Target(workers)}, []int{3, 3})

		servers := r.Servers(workers)
		r.Delete(workers, servers[1])
		r.Settle()
		equal(t, ids(r.Servers(workers)), []string{servers[0].ID, servers[2].ID})
	})
}

func TestTheNodesOfAnotherLabelledPoolRaiseNoDoubtWhileItListsThem(t *testing.T) {
	run(t, 1, linodesim.Options{Enterprise: true}, func(f *fixture) {
		f.world.AddPool(linodesim.Pool{Count: 2, Label: "other"})
		f.must(f.grow(1, "a"))
		f.restart()
		equal(f, f.observe().Busy, true)

		f.world.HideNodes(time.Minute)
		_, err := f.driver.Observe(f.Context())
		f.fails(err, fault.TryLater)
	})
}

func TestAPoolDoesNotGrowPastItsMaximumOverNodesThatItHadYetToList(t *testing.T) {
	enterprise(t, sim.Group{Max: 3, Size: 1}, linodesim.Options{}, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		pool := world.PoolID(workers)
		world.EditPool(pool, func(p *linodesim.Pool) { p.Count = 2 })
		r.Restart()
		r.Increase(workers, 2)
		r.Settle()
		equal(t, world.Pools()[pool].Count, 3)
		if failed := r.Failed(workers); len(failed) != 1 || failed[0].Failure.Code != "AboveMaximum" {
			t.Errorf("the failed instances are %+v", failed)
		}
	})
}
