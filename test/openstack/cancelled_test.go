//go:build !openstack

package openstack_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/sim/openstack"
)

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
		cancel openstack.Cancellation
	}{
		"Magnum, at the members":      {magnum, openstack.CancelAtMembers},
		"Magnum, at the group":        {magnum, openstack.CancelAtGroup},
		"Heat, at the members":        {plain("node.yaml"), openstack.CancelAtMembers},
		"Heat, at the group":          {plain("node.yaml"), openstack.CancelAtGroup},
		"Heat, at a group of servers": {plain("OS::Nova::Server"), openstack.CancelAtGroup},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) {
				r := tc.start(t, c)
				c.setFaults(t, openstack.Faults{Hold: true, Cancel: tc.cancel})
				r.increase(1)
				r.awaitServers(4)
				all := r.servers()
				r.delete(all[0])
				eventually(t, "the update is cancelled", func() bool {
					return strings.HasSuffix(c.stack(t, r.stackID).Reason, "Stack UPDATE cancelled")
				})
				time.Sleep(10 * time.Minute)

				r.wantTarget(3)
				stuck := tc.cancel == openstack.CancelAtGroup
				if stays, warned := slices.Contains(r.servers(), all[0]), told(r.rig, event.GroupTrouble, "stuck in deletion"); stays != stuck || warned != stuck {
					t.Errorf("the named server stays: %t; an Event says so: %t", stays, warned)
				}
				for _, failed := range r.rig.Failed(r.id) {
					if failed.MachineID != all[3].ID {
						t.Errorf("%+v had booted, and is called failed", failed)
					}
				}

				c.setFaults(t, openstack.Faults{})
				r.rig.Restart()
				r.delete(all[1])
				r.settle(2)
				r.wantServers(all[2], all[3])
				r.increase(1)
				r.settle(3)
				r.wantResizes(4)
				if s := c.stack(t, r.stackID); s.Status != "UPDATE_COMPLETE" {
					t.Errorf("the stack is %s: %s", s.Status, s.Reason)
				}
			})
		})
	}
}
