package linode_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/linode/linodego"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

const (
	creating = nodegroups.Creating
	running  = nodegroups.Running
	deleting = nodegroups.Deleting
)

func TestGrowingKeepsAnEditMadeSinceTheRead(t *testing.T) {
	run(t, 2, linodesim.Options{}, func(f *fixture) {
		id := f.world.PoolID(workers)
		f.wire.Meddle(func(r *http.Request) (mishap sim.Mishap) {
			if r.Method == http.MethodGet {
				mishap.Then = func() {
					f.world.EditPool(id, func(p *linodesim.Pool) { p.Tags, p.Labels = []string{"billing"}, map[string]string{"tier": "web"} })
				}
			}
			return mishap
		})
		f.must(f.grow(2, "a"))
		equal(f, f.world.Pools()[id], linodesim.Pool{Type: "g6-standard-2", Count: 3, Tags: []string{"billing"}, Labels: map[string]string{"tier": "web"}})
	})
}

func TestAPoolNeverShrinksByCount(t *testing.T) {
	run(t, 3, linodesim.Options{}, func(f *fixture) {
		f.fails(f.driver.Apply(f.Context(), nodegroups.Change{From: 3, Size: 2}), fault.Permanent)
		equal(f, f.world.Pools()[f.world.PoolID(workers)].Count, 3)
	})
}

func TestRunningNodesStayMembersWhileThePoolListsNone(t *testing.T) {
	run(t, 3, linodesim.Options{Enterprise: true}, func(f *fixture) {
		f.world.AddPool(linodesim.Pool{Count: 1})
		f.world.AddLinode(linodesim.Linode{Label: f.world.Servers()[0].Name + "-copy"})
		before := f.observe()
		f.world.HideNodes(time.Minute)
		equal(f, describe(f.observe()), describe(before))
		f.restart()
		equal(f, describe(f.observe()), describe(before))

		f.fails(f.remove(3, before.Members[1]), fault.TryLater)
		time.Sleep(time.Minute)
		f.must(f.remove(3, before.Members[1]))
		f.world.HideNodes(time.Minute)
		equal(f, states(f.observe()), []nodegroups.State{running, running, deleting})

		// A new process can't tell which of three Linodes are the pool's two.
		f.restart()
		_, err := f.driver.Observe(f.Context())
		f.fails(err, fault.TryLater)
	})
}

func describe(observation nodegroups.Observation) []string {
	var all []string
	for _, m := range observation.Members {
		all = append(all, strings.Join([]string{m.Key, m.ID, m.Name, m.ProviderID, string(m.State)}, " "))
	}
	return all
}

func TestNodesThatAreCountedAndNeverMadeStopThePoolOnlyForAWhile(t *testing.T) {
	run(t, 2, linodesim.Options{Enterprise: true}, func(f *fixture) {
		f.world.Stall()
		f.must(f.grow(2, "a", "b"))
		equal(f, f.observe().Busy, true)
		f.fails(f.grow(2, "a"), fault.TryLater)

		time.Sleep(11 * time.Minute)
		observation := f.observe()
		if observation.Busy || !strings.Contains(observation.Trouble, "has not made 2") {
			f.Errorf("got %+v", observation)
		}
		// A count of 3 would have Linode choose a victim.
		f.fails(f.grow(2, "c"), fault.OutOfResources)
		equal(f, f.world.Pools()[f.world.PoolID(workers)].Count, 4)
		f.must(f.remove(2, observation.Members[0]))
		equal(f, states(f.observe()), []nodegroups.State{running, deleting})
	})
}

// The count then matches the list again, because the new node is not yet in it.
func TestADeletedNodeDoesNotPassForTheOneThatIsAddedNext(t *testing.T) {
	run(t, 3, linodesim.Options{Enterprise: true, KeepsListing: true}, func(f *fixture) {
		f.must(f.remove(3, f.observe().Members[2]))
		f.must(f.grow(2, "a"))
		observation := f.observe()
		equal(f, states(observation), []nodegroups.State{running, running, deleting})
		equal(f, observation.Busy, true)
		time.Sleep(time.Minute)
		equal(f, states(f.observe()), []nodegroups.State{running, running, running})
	})
}

func TestAPoolThatGoesOnListingTooManyNodesIsReported(t *testing.T) {
	run(t, 3, linodesim.Options{KeepsListing: true}, func(f *fixture) {
		f.world.StallDeletions()
		f.world.EditPool(f.world.PoolID(workers), func(p *linodesim.Pool) { p.Count = 2 })
		equal(f, f.observe().Warnings, nil)
		time.Sleep(11 * time.Minute)
		if got := f.observe(); !got.Busy || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "lists 3 nodes") {
			f.Errorf("got %+v", got)
		}
	})
}

func TestANodeThatStopsBeingReadyIsNotBeingCreated(t *testing.T) {
	run(t, 1, linodesim.Options{}, func(f *fixture) {
		f.world.SetPower(f.observe().Members[0].ID, false)
		equal(f, states(f.observe()), []nodegroups.State{running})
	})
}

func TestTheReplacementOfAVictimIsSpared(t *testing.T) {
	for _, options := range []linodesim.Options{{}, {OneNodePools: true}} {
		run(t, 2, options, func(f *fixture) {
			victim := f.observe().Members[0]
			f.world.DeleteLinode(victim.ID)
			equal(f, states(f.observe()), []nodegroups.State{creating, running})
			time.Sleep(time.Minute)
			servers := ids(f.world.Servers())
			f.fails(f.remove(2, victim), fault.Permanent)
			time.Sleep(time.Minute)
			equal(f, ids(f.world.Servers()), servers)
		})
	}
}

func TestAStandardPoolKeepsItsLastNode(t *testing.T) {
	run(t, 2, linodesim.Options{}, func(f *fixture) {
		members := f.observe().Members
		err := f.remove(2, members...)
		f.fails(err, fault.Permanent)
		if !strings.Contains(err.Error(), "min to 1") {
			f.Errorf("the error has no fix: %v", err)
		}
		time.Sleep(time.Minute)
		equal(f, ids(f.world.Servers()), []string{members[1].ID})
	})
}

func TestAPoolWithLKEsAutoscalerIsRefused(t *testing.T) {
	run(t, 2, linodesim.Options{}, func(f *fixture) {
		victim := f.observe().Members[0]
		f.world.EditPool(f.world.PoolID(workers), func(p *linodesim.Pool) { p.Autoscaler.Enabled = true })
		_, err := f.driver.Observe(f.Context())
		for _, err := range []error{err, f.grow(2, "a"), f.remove(2, victim)} {
			if !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "LKE's own autoscaler") {
				f.Errorf("got %v", err)
			}
		}
		equal(f, f.world.Pools()[f.world.PoolID(workers)].Count, 2)
	})
}

func TestAWrongPoolIDIsAnErrorAndNotAnEmptyGroup(t *testing.T) {
	run(t, 2, linodesim.Options{}, func(f *fixture) {
		f.restart(func(s *linode.Settings) { s.Groups[0].Pool = 7 })
		_, err := f.driver.Observe(f.Context())
		f.fails(err, fault.Permanent)
	})
}

func TestTheTemplateIsWhatAKubeletWouldReport(t *testing.T) {
	run(t, 1, linodesim.Options{}, func(f *fixture) {
		f.world.EditPool(f.world.PoolID(workers), func(p *linodesim.Pool) {
			p.Labels = map[string]string{"tier": "batch"}
			p.Taints = []linodego.LKENodePoolTaint{{Key: "tier", Value: "batch", Effect: "NoSchedule"}}
		})
		template, err := f.driver.Template(f.Context())
		f.must(err)
		equal(f, template.Labels, f.world.Servers()[0].Labels)
		equal(f, template.Taints, []corev1.Taint{{Key: "tier", Value: "batch", Effect: corev1.TaintEffectNoSchedule}})
		equal(f, template.Capacity.Memory().Value()/1024, 4022024)
		equal(f, (template.Capacity.Memory().Value()-template.Reserved.Memory().Value())/1024, 3919624)
		equal(f, template.HourlyPrice, 0.036)

		f.world.EditPool(f.world.PoolID(workers), func(p *linodesim.Pool) { p.Type = "g1-gpu-rtx6000-1" })
		template, err = f.driver.Template(f.Context())
		f.must(err)
		equal(f, template.Capacity.Name("nvidia.com/gpu", "").Value(), 1)
	})
}
