package linode_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

var oneNodePools = linodesim.Options{OneNodePools: true}

func (f *fixture) newName() string { return f.driver.(nodegroups.Namer).NewName() }

func TestEachTypeWithAOneNodePoolIsAGroup(t *testing.T) {
	run(t, 2, oneNodePools, func(f *fixture) {
		ours := ids(f.world.Servers())
		f.world.AddPool(linodesim.Pool{Count: 2})
		f.world.AddPool(linodesim.Pool{Count: 3, Type: "g7-premium-2"})
		f.world.AddPool(linodesim.Pool{Count: 1, Type: "g6-standard-4"})
		excluded, named := f.world.AddPool(linodesim.Pool{Count: 1}), f.world.AddPool(linodesim.Pool{Count: 1})
		f.world.EditPool(f.world.AddPool(linodesim.Pool{Count: 1}), func(p *linodesim.Pool) { p.Autoscaler.Enabled = true })
		f.restart(func(s *linode.Settings) {
			s.Groups = []linode.Group{{Name: "system", Pool: named, Group: cloudprovider.Group{Min: 1, Max: 3}}}
			s.OneNodePools.Exclude = []int{excluded}
			s.OneNodePools.Types = append(s.OneNodePools.Types,
				linode.Type{Type: "g6-dedicated-2", Group: cloudprovider.Group{Min: 1, Max: 5}},
				linode.Type{Type: "g1-gpu-rtx6000-1", Group: cloudprovider.Group{Max: 2}})
		})

		var groups []string
		for _, spec := range f.specs() {
			groups = append(groups, fmt.Sprintf("%s %d-%d", spec.ID, spec.Min, spec.Max))
		}
		equal(f, groups, []string{"system 1-3", "g1-gpu-rtx6000-1 0-2", "g6-standard-2 1-9", "g6-standard-4 1-254"})
		observation := f.observe()
		if len(observation.Members) != 2 || len(observation.Warnings) != 1 {
			f.Fatalf("got %+v", observation)
		}
		equal(f, []string{observation.Members[0].ID, observation.Members[1].ID}, ours)
	})
}

func TestANewPoolHasOneNodeAndTheGroupsDisks(t *testing.T) {
	run(t, 1, oneNodePools, func(f *fixture) {
		disks := []linodego.LKENodePoolDisk{{Size: 1024, Type: "raw"}}
		for id := range f.world.Pools() {
			f.world.EditPool(id, func(p *linodesim.Pool) { p.Disks, p.Tags = disks, []string{"old"} })
		}
		before, name := f.world.Pools(), f.newName()
		f.must(f.grow(1, name))
		var added []linodesim.Pool
		for id, pool := range f.world.Pools() {
			if _, old := before[id]; !old {
				added = append(added, pool)
			}
		}
		equal(f, added, []linodesim.Pool{{Type: "g6-standard-2", Count: 1, Tags: []string{name}, Disks: disks}})
	})
}

func TestACreationThatLandsLateIsNotRepeated(t *testing.T) {
	run(t, 1, oneNodePools, func(f *fixture) {
		name := f.newName()
		f.wire.Meddle(func(r *http.Request) (mishap sim.Mishap) {
			if r.Method == http.MethodPost {
				mishap.Status = http.StatusGatewayTimeout
				time.AfterFunc(20*time.Second, func() { f.world.AddPool(linodesim.Pool{Count: 1, Tags: []string{name}}) })
			}
			return mishap
		})
		f.fails(f.grow(1, name), fault.OutcomeUnknown)
		f.wire.Meddle(nil)
		time.Sleep(10 * time.Second)
		f.fails(f.grow(1, name), fault.TryLater)
		time.Sleep(time.Minute)
		f.must(f.grow(1, name))
		equal(f, len(f.world.Pools()), 2)
	})
}

func TestPoolsWithOneTagAreDistinctMembers(t *testing.T) {
	run(t, 1, oneNodePools, func(f *fixture) {
		copied := linodesim.Pool{Count: 1, Tags: []string{f.newName()}}
		f.world.AddPool(copied)
		f.world.AddPool(copied)
		members := f.observe().Members
		f.must(f.remove(3, members[2]))
		time.Sleep(time.Minute)
		equal(f, ids(f.world.Servers()), []string{members[0].ID, members[1].ID})
	})
}

func TestAPoolThatSomeoneHasGrownIsNotDeleted(t *testing.T) {
	run(t, 2, oneNodePools, func(f *fixture) {
		victim := f.observe().Members[0]
		for id := range f.world.Pools() {
			f.world.EditPool(id, func(p *linodesim.Pool) { p.Count = 2 })
		}
		f.fails(f.remove(2, victim), fault.Permanent)
		equal(f, len(f.world.Pools()), 2)
		equal(f, states(f.observe()), nil)
	})
}

func TestAOneNodePoolThatListsNoNodeKeepsItsMember(t *testing.T) {
	run(t, 2, oneNodePools, func(f *fixture) {
		before, name := describe(f.observe()), f.newName()
		f.world.HideNodes(time.Hour)
		f.must(f.grow(2, name))
		f.restart()
		equal(f, describe(f.observe()), append(before, name+"    creating"))
	})
}

func TestPoolsThatListNoNodeShareOneListOfLinodes(t *testing.T) {
	run(t, 8, oneNodePools, func(f *fixture) {
		f.world.HideNodes(time.Minute)
		before := len(f.wire.Requests())
		equal(f, len(f.observe().Members), 8)
		equal(f, len(f.wire.Requests())-before, 2)
	})
}
