//go:build !openstack

package openstack_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// bootTimeout is the default. After it a resize overtakes a member that is still booting.
const bootTimeout = 10 * time.Minute

// Real Heat cancels an overtaking update only now and then, so the lab can't be
// asked to.
func TestScalingGoesOnAfterHeatCancelsAnOvertakingResize(t *testing.T) {
	magnum := func(t *testing.T, c *testCloud) *run { return start(c.prepare(t, extra, 3)) }
	plain := func(member string) func(*testing.T, *testCloud) *run {
		return func(t *testing.T, c *testCloud) *run {
			return startPlain(t, c, strings.Replace(exampleTemplate(t), "type: OS::Nova::Server", "type: "+member, 1))
		}
	}
	for name, tc := range map[string]struct {
		start  func(*testing.T, *testCloud) *run
		cancel openstacksim.Cancellation
	}{
		"Magnum, at the members":      {magnum, openstacksim.CancelAtMembers},
		"Magnum, at the group":        {magnum, openstacksim.CancelAtGroup},
		"Heat, at the members":        {plain("node.yaml"), openstacksim.CancelAtMembers},
		"Heat, at the group":          {plain("node.yaml"), openstacksim.CancelAtGroup},
		"Heat, at a group of servers": {plain("OS::Nova::Server"), openstacksim.CancelAtGroup},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) {
				r := tc.start(t, c)
				c.setFaults(t, openstacksim.Faults{Hold: true, Cancel: tc.cancel})
				r.increase(1)
				r.awaitServers(4)
				time.Sleep(bootTimeout)
				all := r.servers()
				r.delete(all[0])
				eventually(t, "the update is cancelled", func() bool {
					return strings.HasSuffix(c.stack(t, r.stackID).Reason, "Stack UPDATE cancelled")
				})
				time.Sleep(time.Minute)
				c.setFaults(t, openstacksim.Faults{Hold: true})
				time.Sleep(10 * time.Minute)

				r.wantTarget(3)
				// A deletion that Heat cancelled before it began is sent once more.
				if slices.Contains(r.servers(), all[0]) {
					t.Error("the named server stays")
				}
				for _, failed := range r.rig.Failed(r.id) {
					if failed.MachineID != all[3].ID {
						t.Errorf("%+v had booted, and is called failed", failed)
					}
				}

				c.setFaults(t, openstacksim.Faults{})
				r.rig.Restart()
				r.delete(all[1])
				r.settle(2)
				r.wantServers(all[2], all[3])
				r.increase(1)
				r.settle(3)
				r.wantResizes(map[openstacksim.Cancellation]int{openstacksim.CancelAtMembers: 4, openstacksim.CancelAtGroup: 5}[tc.cancel])
				if s := c.stack(t, r.stackID); s.Status != "UPDATE_COMPLETE" {
					t.Errorf("the stack is %s: %s", s.Status, s.Reason)
				}
			})
		})
	}
}

func TestMemberThatAFailedUpdateLeftGoesWhenItIsNamedAgain(t *testing.T) {
	for name, faults := range map[string]openstacksim.Faults{
		"before the nested stack": {ImageRetired: true},
		"in the nested stack":     {Cancel: openstacksim.CancelAtGroup, Hold: true},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) {
				r := startPlain(t, c, exampleTemplate(t))
				c.setFaults(t, openstacksim.Faults{Hold: faults.Hold})
				r.increase(1)
				r.awaitServers(4)
				time.Sleep(bootTimeout)
				all := r.servers()
				c.setFaults(t, faults)
				r.delete(all[0])
				eventually(t, "the deletion is called off", func() bool { return told(r.rig, event.DeletionFailed, "UPDATE_FAILED") })
				r.wantTarget(4)

				c.setFaults(t, openstacksim.Faults{})
				r.delete(all[1])
				time.Sleep(10 * time.Minute)
				r.wantServers(all...)
				if !told(r.rig, event.DeletionFailed, "members [0] on the skip list") {
					t.Error("no Event says why another member can't go")
				}

				r.delete(all[0])
				r.awaitCount(3)
				r.wantServers(all[1:]...)
			})
		})
	}
}

func TestDeletionThatHeatHasGivenUpIsShownAsStuck(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 2))
		c.setFaults(t, openstacksim.Faults{FailDelete: true})
		r.delete(r.servers()[0])
		time.Sleep(10 * time.Minute)
		work := r.rig.Groups.Status()[0].Work
		if len(work) != 1 || !strings.HasPrefix(work[0].Step, "stuck") || !strings.Contains(work[0].LastError, "locked") {
			t.Errorf("the work is %+v", work)
		}
	})
}

func TestAScaleUpThatHeatCancelsBeforeItBeginsIsShownAsFailed(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 1))
		old := r.servers()
		c.setFaults(t, openstacksim.Faults{Hold: true, Cancel: openstacksim.CancelAtGroup})
		r.increase(1)
		r.awaitServers(2)
		time.Sleep(bootTimeout)
		r.increase(1)
		eventually(t, "the stuck member and the one not begun have failed", func() bool { return len(r.rig.Failed(r.id)) == 2 })

		c.setFaults(t, openstacksim.Faults{})
		for _, failed := range r.rig.Failed(r.id) {
			r.deleteAs(rig.FailedRef(failed.ID), r.servers()[1])
		}
		r.settle(1)
		r.wantServers(old...)
		r.increase(2)
		r.settle(3)
	})
}

func TestStuckMemberHoldsOtherDeletionsOnlyOnceAndForTheBootTimeout(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 2))
		c.setFaults(t, openstacksim.Faults{Hold: true})
		r.increase(1)
		r.awaitServers(3)
		all := r.servers()
		r.delete(all[0])
		time.Sleep(bootTimeout - 2*time.Minute)
		r.rig.Restart()
		r.wantQuietWait("waiting for member 2 to boot")

		time.Sleep(3 * time.Minute)
		r.wantServers(all[1:]...)
		r.delete(all[1])
		time.Sleep(time.Minute)
		r.wantServers(all[2])
	})
}

func TestScaleUpDoesNotOvertakeADeletion(t *testing.T) {
	overtaking(t, func(t *testing.T, c *testCloud, cancel openstacksim.Cancellation) {
		r := start(c.prepare(t, extra, 2))
		c.setFaults(t, openstacksim.Faults{Cancel: cancel})
		r.delete(r.servers()[0])
		r.increase(1)
		r.settle(2)
		r.wantResizes(2)
	})
}

func TestAResizeThatHeatDropsInACancellationIsSentAgain(t *testing.T) {
	for kind, start := range map[string]func(*testing.T, *testCloud) *run{
		"Magnum": func(t *testing.T, c *testCloud) *run { return start(c.prepare(t, extra, 3)) },
		"Heat":   func(t *testing.T, c *testCloud) *run { return startPlain(t, c, exampleTemplate(t)) },
	} {
		for change, tc := range map[string]struct {
			ask  func(*run)
			size int
		}{
			"scale-up": {func(r *run) { r.increase(1) }, 5},
			"deletion": {func(r *run) { r.delete(r.servers()[1]) }, 3},
		} {
			t.Run(kind+" "+change, func(t *testing.T) {
				scenario(t, func(t *testing.T, c *testCloud) {
					r := start(t, c)
					r.loseInCancellation(c, tc.ask)
					r.rig.Restart()
					c.setFaults(t, openstacksim.Faults{})
					r.settle(tc.size)
					r.wantResizes(3)
					if told(r.rig, event.ScaleUpFailed, "") || told(r.rig, event.DeletionFailed, "") {
						t.Error("a failure was reported")
					}
				})
			})
		}
	}
}

func TestADroppedResizeIsSentAgainOnlyOnce(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 3))
		r.loseInCancellation(c, func(r *run) { r.increase(1) })
		c.setFaults(t, openstacksim.Faults{DropResizes: true})
		eventually(t, "the resize is sent again", func() bool { return r.resizes() == 3 })
		r.rig.Restart()
		r.awaitFailure("NeverApplied")
		r.wantResizes(3)
	})
}

func TestADroppedDeletionIsNotSentAgainOnceItsNodeIsSchedulable(t *testing.T) {
	withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
		r.Start()
		victim := r.Servers(defaultWorker)[0]
		world.SetFaults(openstacksim.Faults{Hold: true, Cancel: openstacksim.CancelOnArrival})
		r.Increase(defaultWorker, 1)
		time.Sleep(bootTimeout + time.Minute)
		r.Delete(defaultWorker, victim)
		time.Sleep(time.Minute)
		r.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Condemned = false })
		world.SetFaults(openstacksim.Faults{})
		r.SettleFully()
		if servers := r.Servers(defaultWorker); len(servers) != 4 || servers[0].ID != victim.ID {
			t.Errorf("the servers are %v", servers)
		}
	})
}

func TestADeletionThatAnOperatorCancelsIsNotSentAgain(t *testing.T) {
	withWorld(t, func(t *testing.T, world *openstacksim.World, r *rig.Rig) {
		r.Start()
		r.Delete(defaultWorker, r.Servers(defaultWorker)[0])
		r.Until("an update to cancel", world.CancelUpdates)
		r.SettleFully()
		if servers := r.Servers(defaultWorker); len(servers) != 3 || !told(r, event.DeletionFailed, "cancelled") {
			t.Errorf("the servers are %v, and the Events %v", servers, r.Events())
		}
	})
}

func TestAScaleUpThatIsSentAgainWaitsForOldRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := openstacksim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: defaultWorker, Max: 9, Size: 3}, {Name: extra, Max: 9, Size: 2}}})
		r := rig.Prepare(t, rig.Options{World: world})
		r.Start()
		world.SetFaults(openstacksim.Faults{Hold: true, Cancel: openstacksim.CancelOnArrival})
		r.Increase(defaultWorker, 1)
		time.Sleep(bootTimeout + time.Minute)
		r.Increase(defaultWorker, 1)
		time.Sleep(100 * time.Second)

		world.SetFaults(openstacksim.Faults{})
		r.Wire.Meddle(func(request *http.Request) sim.Mishap {
			if request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/routers/") {
				return sim.Mishap{Status: http.StatusServiceUnavailable}
			}
			return sim.Mishap{}
		})
		r.Delete(extra, r.Servers(extra)[0])
		time.Sleep(2 * time.Minute)
		if servers := r.Servers(defaultWorker); len(servers) != 4 {
			t.Errorf("while a departed machine's route stands, the servers are %v", servers)
		}
		r.Wire.Meddle(nil)
		r.SettleFully()
		if servers := r.Servers(defaultWorker); len(servers) != 5 {
			t.Errorf("in the end the servers are %v", servers)
		}
	})
}

// loseInCancellation asks for a change while a fourth member boots, and waits
// until Heat has dropped it.
func (r *run) loseInCancellation(c *testCloud, ask func(*run)) {
	r.Helper()
	c.setFaults(r.T, openstacksim.Faults{Hold: true, Cancel: openstacksim.CancelOnArrival})
	r.increase(1)
	r.awaitServers(4)
	time.Sleep(bootTimeout)
	ask(r)
	eventually(r.T, "the update is cancelled", func() bool {
		return strings.HasSuffix(c.stack(r.T, r.stackID).Reason, "Stack UPDATE cancelled")
	})
}
