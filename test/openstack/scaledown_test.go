package openstack_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// kubernetes/autoscaler#2819 and kubernetes/cloud-provider-openstack#1900: one
// group's Nodes can name their servers in every one of these ways.
func TestLowestMiddleAndLastMemberGoHoweverTheirNodesNameThem(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 5))
		all := r.servers()
		nodes := []machine.Node{
			{Name: all[0].Name, ProviderID: "openstack:///" + all[0].ID},
			{Name: all[1].Name, ProviderID: "/" + all[1].ID},
			{Name: all[2].Name, SystemUUID: strings.ToUpper(all[2].ID)},
			{Name: all[3].Name, ProviderID: "openstack:///" + all[3].ID},
			{Name: all[4].Name, ProviderID: "openstack://RegionOne/" + all[4].ID},
		}
		for _, node := range nodes {
			node.Ready = true
			r.rig.Cluster.Add(node)
			listed := slices.ContainsFunc(r.instances(), func(i nodegroups.Instance) bool { return i.ID == node.ProviderID })
			if node.ProviderID != "" && !listed {
				t.Errorf("%s would look unregistered among %+v", node.ProviderID, r.instances())
			}
		}
		for done, i := range []int{2, 0, 4} {
			r.deleteAs(nodegroups.NodeRef{Name: nodes[i].Name, ProviderID: nodes[i].ProviderID}, all[i])
			r.settle(4 - done)
		}
		r.wantServers(all[1], all[3])
	})
}

// kubernetes/autoscaler#1690
func TestServerOfAnotherGroupIsRefusedWithoutAWrite(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		stranger := c.prepare(t, defaultWorker, 2).servers()[0]
		r := start(c.prepare(t, extra, 2))
		err := r.rig.Groups.Delete(t.Context(), r.id, []nodegroups.NodeRef{r.servers()[0].ref(), stranger.ref()})
		if !errors.Is(err, nodegroups.ErrInvalid) {
			t.Errorf("got %v", err)
		}
		r.settle(2)
		r.wantResizes(0)
	})
}

// kubernetes/autoscaler#4254
func TestGroupShrinksToZeroAndGrowsBack(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 2))
		r.delete(r.servers()...)
		r.settle(0)

		r.rig.Restart()
		node := must(r.rig.Groups.TemplateNode(r.id))(t)
		if node.Status.Allocatable.Cpu().String() != "2" || node.Labels["magnum.openstack.org/nodegroup"] != extra || node.Labels["node.kubernetes.io/instance-type"] != flavor {
			t.Errorf("the template has %v and %v", node.Status.Allocatable, node.Labels)
		}
		r.increase(2)
		r.settle(2)
	})
}

// kubernetes/autoscaler#6213
func TestOverlappingDeletionsRemoveOnlyTheirOwnServers(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, defaultWorker, 5))
		all, masters := r.servers(), c.servers(t, r.stackName+"-master-")
		r.delete(all[1])
		r.awaitResize()
		time.Sleep(time.Second)
		r.delete(all[2])
		r.wantTarget(3)
		r.settle(3)
		r.wantServers(all[0], all[3], all[4])
		if now := c.servers(t, r.stackName+"-master-"); !slices.Equal(now, masters) {
			t.Errorf("the masters were %v and are %v", masters, now)
		}
	})
}

func TestTenConcurrentDeletionsTakeAtMostTwoResizes(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 11))
		all := r.servers()
		var calls sync.WaitGroup
		for _, s := range all[:10] {
			r.named[s] = true
			calls.Go(func() {
				if err := r.rig.Groups.Delete(t.Context(), r.id, []nodegroups.NodeRef{s.ref()}); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		r.settle(1)
		r.wantServers(all[10])
		t.Logf("it took %d resizes", r.resizes())
		if r.resizes() > 2 {
			t.Fail()
		}
	})
}

// kubernetes/autoscaler#7776
func TestServerDeletedByHandLeavesTheStackOnce(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 4))
		all := r.servers()
		c.destroy(t, all[0])
		if failed := r.awaitFailure("ServerDeleted"); failed.Key != all[0].key() {
			t.Errorf("the failed instance is %+v", failed)
		}
		r.delete(all[0])
		r.delete(all[0])
		r.settle(3)
		r.delete(all[0])
		r.settle(3)
		r.wantServers(all[1:]...)
		r.wantResizes(1)
	})
}

func TestResizeFromOutsideIsAdopted(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 3))
		all := r.servers()
		c.resize(t, extra, 4)
		r.settle(4)

		// Ours is asked for while theirs is on its way through Heat.
		r.named[all[0]] = true
		c.resize(t, extra, 3, all[0].ID)
		soon(t, "Heat has the new count", func() bool { return c.stack(t, r.stackID).Parameters[r.count] == "3" })
		r.delete(all[1])
		r.settle(2)
		r.wantResizes(1)
	})
}

func TestKillInMidResizeLosesAndRepeatsNothing(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 2))
		all := r.servers()
		r.increase(1)
		r.awaitResize()
		r.rig.Restart()
		r.settle(3)

		r.delete(all[0])
		r.awaitResize()
		r.delete(all[1])
		r.rig.Restart()
		r.settle(1)
		if len(r.seen) != 3 {
			t.Errorf("there have been these servers: %v", r.seen)
		}
	})
}
