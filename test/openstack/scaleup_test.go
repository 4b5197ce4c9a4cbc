package openstack_test

import (
	"slices"
	"testing"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// overtaking runs a scenario whose last resize overtakes a boot. Heat then often
// fails the booting member, which the simulator has to be told to do.
func overtaking(t *testing.T, test func(*testing.T, *testCloud, openstacksim.Cancellation)) {
	t.Helper()
	for name, cancel := range cancellations {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) { test(t, c, cancel) })
		})
	}
}

func TestDeletionAndNodeThatNeverBootsDoNotWaitForAScaleUp(t *testing.T) {
	overtaking(t, func(t *testing.T, c *testCloud, cancel openstacksim.Cancellation) {
		r := start(c.prepare(t, extra, 1))
		c.setFaults(t, openstacksim.Faults{Hold: true})
		r.increase(2)
		r.awaitServers(3)
		all := r.servers()

		r.delete(all[0])
		r.awaitServers(2)
		c.setFaults(t, openstacksim.Faults{Hold: true, Cancel: cancel})
		r.deleteAs(rig.UnregisteredRef(all[1].ref().ProviderID), all[1])
		r.awaitServers(1)
		r.wantServers(all[2])

		c.setFaults(t, openstacksim.Faults{})
		r.settle(1 - r.deleteCancelled())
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
		full := openstacksim.Faults{Hold: true, Quota: len(c.servers(t, ""))}
		c.setFaults(t, full)
		r.increase(1)
		// Heat may cancel this resize before it has asked Nova for the server.
		failed := r.awaitFailed("a member has failed without a server", func(i nodegroups.Instance) bool { return i.MachineID == "" })
		overQuota := failed.Failure.Code == "QuotaExceeded" && failed.Failure.OutOfResources
		if !overQuota && !cancelled(failed) || failed.State != nodegroups.Creating {
			t.Errorf("the failed instance is %+v with %+v", failed, failed.Failure)
		}
		full.Cancel = cancel
		c.setFaults(t, full)
		for range 3 {
			r.deleteAs(rig.FailedRef(failed.ID))
			r.wantTarget(2)
		}
		eventually(t, "the failed member is gone", func() bool { return len(r.instances()) == 2 })
		r.wantServers(all...)

		c.setFaults(t, openstacksim.Faults{})
		r.settle(2 - r.deleteCancelled())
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
