package openstack_test

import (
	"slices"
	"testing"
	"time"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// overtaking runs a scenario that asks for a resize during a boot. Were it sent, Heat
// would often fail the booting member, which the simulator has to be told to do.
func overtaking(t *testing.T, test func(*testing.T, *testCloud, openstacksim.Cancellation)) {
	t.Helper()
	for name, cancel := range cancellations {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) { test(t, c, cancel) })
		})
	}
}

func TestBootingMemberSurvivesTheDeletionOfOthers(t *testing.T) {
	overtaking(t, func(t *testing.T, c *testCloud, cancel openstacksim.Cancellation) {
		r := start(c.prepare(t, extra, 1))
		c.setFaults(t, openstacksim.Faults{Hold: true, Cancel: cancel})
		r.increase(2)
		r.awaitServers(3)
		all := r.servers()

		r.delete(all[0])
		r.deleteAs(rig.UnregisteredRef(all[1].ref().ProviderID), all[1])
		r.wantQuietWait("waiting for member " + all[2].key() + " to boot")

		c.setFaults(t, openstacksim.Faults{Cancel: cancel})
		r.settle(1)
		r.wantServers(all[2])
		r.wantResizes(2)
	})
}

func TestMemberThatNeverBootsIsRemovedAtOnce(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 1))
		c.setFaults(t, openstacksim.Faults{Hold: true})
		r.increase(1)
		r.awaitServers(2)
		all, asked := r.servers(), time.Now()
		r.deleteAs(rig.UnregisteredRef(all[1].ref().ProviderID), all[1])
		r.settle(1)
		r.wantServers(all[0])
		if waited := time.Since(asked); c.Sim != nil && waited > time.Minute {
			t.Errorf("it took %v of simulated time", waited)
		}
	})
}

// kubernetes/autoscaler#2802
func TestMemberOverQuotaIsReportedAndRemovedOnce(t *testing.T) {
	overtaking(t, func(t *testing.T, c *testCloud, cancel openstacksim.Cancellation) {
		r := start(c.prepare(t, extra, 1))
		c.setFaults(t, openstacksim.Faults{Hold: true})
		r.increase(1)
		r.awaitServers(2)
		all := r.servers()
		full := openstacksim.Faults{Hold: true, Quota: len(c.servers(t, "")), Cancel: cancel}
		c.setFaults(t, full)
		r.increase(1)
		r.wantQuietWait("waiting for member " + all[1].key() + " to boot")

		full.Hold = false
		c.setFaults(t, full)
		failed := r.awaitFailure("QuotaExceeded")
		if !failed.Failure.OutOfResources || failed.State != nodegroups.Creating {
			t.Errorf("the failed instance is %+v with %+v", failed, failed.Failure)
		}
		for range 3 {
			r.deleteAs(rig.FailedRef(failed.ID))
			r.wantTarget(2)
		}
		r.settle(2)
		r.wantServers(all...)
	})
}

func TestDecreaseCancelsTheUnfinishedMemberAndNotTheHighest(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 2))
		all := r.servers()
		c.setFaults(t, openstacksim.Faults{Quota: len(c.servers(t, ""))})
		r.increase(1)
		failed := r.awaitFailure("QuotaExceeded")

		// The autoscaler asks for more back than is missing.
		check(t, r.rig.Groups.Decrease(t.Context(), r.id, -2))
		r.settle(2)
		r.wantServers(all...)
		if named := c.stack(t, r.stackID).Parameters["minions_to_remove"]; named != failed.Key {
			t.Errorf("the resize named %q, want %q", named, failed.Key)
		}
	})
}

// The resize that removes one failed member makes Heat try the other again.
func TestFailedMembersAreReportedAndRemovedOrRetried(t *testing.T) {
	for _, code := range []string{"QuotaExceeded", "NoValidHost", "HeatFailed"} {
		t.Run(code, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) {
				r := start(c.prepare(t, extra, 1))
				c.setFaults(t, map[string]openstacksim.Faults{
					"QuotaExceeded": {Quota: len(c.servers(t, ""))}, "NoValidHost": {NoValidHost: true}, "HeatFailed": {FailBoot: true},
				}[code])
				r.increase(2)
				eventually(t, "both have failed", func() bool { return len(r.rig.Failed(r.id)) == 2 })
				failed := r.awaitFailure(code)
				if failed.Failure.OutOfResources == (code == "HeatFailed") {
					t.Errorf("the failure is %+v", failed.Failure)
				}
				c.setFaults(t, openstacksim.Faults{})
				// Heat keeps a server that is up, and replaces one in ERROR.
				doomed := slices.DeleteFunc(r.servers()[1:], func(s server) bool { return s.ID != failed.MachineID && code != "NoValidHost" })
				r.deleteAs(rig.FailedRef(failed.ID), doomed...)
				r.settle(2)
			})
		})
	}
}
