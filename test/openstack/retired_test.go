package openstack_test

import (
	"slices"
	"strings"
	"testing"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

const noImage = "No images matching"

func TestScaleDownWithARetiredImageNamesTheCauseAndReturnsTheNode(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := startPlain(t, c, exampleTemplate(t))
		all := r.servers()
		victim := all[0]
		c.setFaults(t, openstacksim.Faults{ImageRetired: true})
		r.rig.Cluster.Add(machine.Node{Name: victim.Name, ProviderID: victim.ref().ProviderID, Ready: true, Condemned: true})
		r.delete(victim)

		eventually(t, "the deletion shows the cause", func() bool {
			work := r.rig.Groups.Status()[0].Work
			return len(work) == 1 && strings.Contains(work[0].LastError, noImage) && work[0].NextTry.IsZero()
		})
		eventually(t, "the deletion has ended", func() bool { return len(r.rig.Groups.Status()[0].Work) == 0 })
		if node := r.rig.Cluster.Node(victim.Name); node.Condemned || !told(r.rig, event.DeletionFailed, noImage) {
			t.Errorf("the Node is %+v, and the Events are %v", node, r.rig.Events())
		}
		r.wantTarget(3)
		if offered := r.rig.Groups.Groups()[0]; offered.Min != 3 {
			t.Errorf("the autoscaler would drain another Node in vain: %+v", offered)
		}
		status := r.rig.Groups.Status()[0]
		t.Logf("status warns: %q", status.Warnings)
		if slices.ContainsFunc(status.Instances, notRunning) || !strings.Contains(strings.Join(status.Warnings, "\n"), noImage) {
			t.Errorf("the status is %+v", status)
		}

		// The member is still on the skip list, so a scale-up would now delete it undrained.
		c.setFaults(t, openstacksim.Faults{})
		r.rig.Restart()
		r.increase(1)
		failed := r.awaitFailure("CreateFailed")
		if !strings.Contains(failed.Failure.Message, "members ["+victim.key()+"] on the skip list") {
			t.Errorf("the scale-up failed with %+v", failed.Failure)
		}
		r.deleteAs(rig.FailedRef(failed.ID))
		r.wantResizes(2)
		r.wantServers(all...)

		// This is what the warning tells an operator to do.
		c.updateStack(t, r.group)
		r.awaitCount(2)
		r.wantServers(all[1:]...)
		eventually(t, "the warnings have gone", func() bool { return len(r.rig.Groups.Status()[0].Warnings) == 0 })
	})
}

// Magnum's members are stacks, and Heat deletes one while it validates the others.
func TestMagnumScaleDownWithARetiredImageNamesTheCauseAndFailsNoOtherMember(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := start(c.prepare(t, extra, 3))
		all := r.servers()
		c.setFaults(t, openstacksim.Faults{ImageRetired: true})
		r.delete(all[0])
		eventually(t, "the deletion has ended", func() bool { return len(r.rig.Groups.Status()[0].Work) == 0 })
		r.rig.Restart()
		r.wantServers(all[1:]...)
		r.wantTarget(2)
		status := r.rig.Groups.Status()[0]
		if slices.ContainsFunc(status.Instances, notRunning) || !strings.Contains(strings.Join(status.Warnings, "\n"), noImage) {
			t.Errorf("the status is %+v", status)
		}

		c.setFaults(t, openstacksim.Faults{})
		r.increase(1)
		r.settle(3)
	})
}

func notRunning(i nodegroups.Instance) bool { return i.State != nodegroups.Running }
