package linode_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

var kinds = map[string]linodesim.Options{
	"standard":       {},
	"enterprise":     {Enterprise: true, KeepsListing: true},
	"one-node pools": oneNodePools,
}

// scale runs the whole engine on each kind of cluster.
func scale(t *testing.T, size int, test func(*testing.T, *rig.Rig, *linodesim.World)) {
	for name, options := range kinds {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				world := linodesim.NewWorldWith(layout(size), options)
				test(t, rig.New(t, rig.Options{World: world}), world)
			})
		})
	}
}

// loseReplies lets LKE act on each write and loses its reply.
func loseReplies(r *rig.Rig) (lost chan struct{}) {
	lost = make(chan struct{}, 10)
	r.Wire.Meddle(func(request *http.Request) sim.Mishap {
		if request.Method == http.MethodGet || !strings.Contains(request.URL.Path, "/lke/") {
			return sim.Mishap{}
		}
		return sim.Mishap{Delivered: true, Status: http.StatusGatewayTimeout, Then: func() { lost <- struct{}{} }}
	})
	return lost
}

func count(world *linodesim.World) int {
	total := 0
	for _, pool := range world.Pools() {
		total += pool.Count
	}
	return total
}

// https://github.com/kubernetes/autoscaler/issues/3790
func TestTheMiddleNodeGoesOnceAlthoughTheReplyIsLost(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			scale(t, 3, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
				servers, lost := r.Servers(workers), loseReplies(r)
				r.Delete(workers, servers[1])
				<-lost
				if restart {
					r.Restart()
				}
				r.SettleFully()
				equal(t, ids(r.Servers(workers)), []string{servers[0].ID, servers[2].ID})
				equal(t, []int{count(world), r.Target(workers), len(world.Backends())}, []int{2, 2, 2})
				equal(t, r.Events(event.GroupFrozen, event.DeletionFailed), nil)
			})
		})
	}
}

func TestANodeIsAddedOnceAlthoughTheReplyIsLostAndTheProcessRestarts(t *testing.T) {
	scale(t, 1, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		lost := loseReplies(r)
		r.Increase(workers, 1)
		<-lost
		r.Restart()
		r.Settle()
		time.Sleep(20 * time.Minute)
		equal(t, []int{count(world), r.Target(workers), len(world.History())}, []int{2, 2, 2})
	})
}

// https://github.com/kubernetes/autoscaler/issues/3854
func TestNodesWithNoInstanceYetAreDistinctCreatingInstances(t *testing.T) {
	scale(t, 1, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		world.Stall()
		r.Increase(workers, 2)
		for range 2 {
			time.Sleep(time.Minute)
			distinct := map[string]bool{}
			for _, instance := range r.Instances(workers) {
				if instance.State == nodegroups.Creating && instance.Failure == nil && instance.ID != "linode://0" {
					distinct[instance.ID] = true
				}
			}
			equal(t, []int{len(distinct), len(r.Instances(workers)), r.Target(workers), count(world)}, []int{2, 3, 3, 3})
			r.Restart()
		}
	})
}

func TestANodeThatNeverGetsAnInstanceCanBeGivenUp(t *testing.T) {
	scale(t, 1, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		world.Stall()
		r.Increase(workers, 1)
		time.Sleep(14 * time.Minute)
		for _, instance := range r.Instances(workers) {
			if instance.State == nodegroups.Creating {
				if err := r.Groups.Delete(t.Context(), r.ID(workers), []nodegroups.NodeRef{rig.UnregisteredRef(instance.ID)}); err != nil {
					t.Fatal(err)
				}
			}
		}
		r.Settle()
		equal(t, []int{r.Target(workers), len(r.Instances(workers)), len(world.History())}, []int{1, 1, 1})
	})
}

func TestPoolsThatListNoNodesDuringADeletionLoseNothingElse(t *testing.T) {
	scale(t, 3, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		servers := r.Servers(workers)
		world.HideNodes(3 * time.Minute)
		time.Sleep(time.Minute)
		r.Restart()
		equal(t, r.Target(workers), 3)
		r.Delete(workers, servers[1])
		r.SettleFully()
		equal(t, ids(r.Servers(workers)), []string{servers[0].ID, servers[2].ID})
		equal(t, []int{r.Target(workers), len(world.Backends())}, []int{2, 2})
		equal(t, r.Events(event.GroupFrozen), nil)
	})
}

// The built-in provider's documentation asks only for Kubernetes and Linodes.
func TestATokenWithoutTheScopesForCleanupStillScales(t *testing.T) {
	scale(t, 2, func(t *testing.T, r *rig.Rig, world *linodesim.World) {
		world.Deny("nodebalancers", "ips")
		servers := r.Servers(workers)
		r.Delete(workers, servers[0])
		r.Until("the node to go", func() bool { return len(r.Events(event.MachineDeleted)) > 0 })
		r.Increase(workers, 1)
		r.Until("a new node", func() bool { return len(r.Servers(workers)) == 2 })
		equal(t, r.Servers(workers)[0].ID, servers[1].ID)
		r.Until("a warning", func() bool { return len(r.Events(event.CleanupFailed)) > 0 })
	})
}
