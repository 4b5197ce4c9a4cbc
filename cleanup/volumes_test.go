package cleanup_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func TestADeletionWaitsForItsVolumesAndNoLonger(t *testing.T) {
	const atOnce = 5 * time.Second // The backend has to go first.
	for name, tt := range map[string]struct {
		mode        cleanup.Mode
		meanwhile   func(r *rig.Rig, node string)
		sentAfter   time.Duration
		reason      event.Reason
		reasonNames string
	}{
		"they are detached": {sentAfter: 40 * time.Second, meanwhile: func(r *rig.Rig, node string) {
			time.Sleep(40 * time.Second)
			r.Cluster.SetVolumes(node)
		}},
		"they never are": {sentAfter: 2 * time.Minute, reason: event.VolumesStillAttached, reasonNames: "pv-1, pv-2"},
		"a restart looks again": {sentAfter: 150 * time.Second, reason: event.VolumesStillAttached, meanwhile: func(r *rig.Rig, _ string) {
			time.Sleep(30 * time.Second)
			r.Restart()
		}},
		"the kubelet is dead": {sentAfter: atOnce, reason: event.VolumesStillAttached, meanwhile: func(r *rig.Rig, node string) {
			r.Cluster.Edit(node, func(n *machine.Node) { n.Ready = false })
		}},
		"no right": {sentAfter: atOnce, reason: event.RightMissing, meanwhile: func(r *rig.Rig, _ string) { r.Cluster.Forbid("volumeattachments") }},
		"report":   {mode: cleanup.Report, sentAfter: atOnce, reason: event.VolumesStillAttached},
		"off":      {mode: cleanup.Off, sentAfter: atOnce},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				policy := cleanup.Policy{Modes: map[string]cleanup.Mode{cleanup.VolumesHook: tt.mode}}
				d := &drain{t: t, Rig: rig.New(t, rig.Options{World: hetznersim.NewWorld(twoGroups(2)), Policy: policy})}
				victim, began := d.Servers("a")[0], time.Now()
				d.Cluster.SetVolumes(victim.Name, "pv-1", "pv-2")
				d.Delete("a", victim)
				if tt.meanwhile != nil {
					tt.meanwhile(d.Rig, victim.Name)
				}
				d.Settle()
				if late := sentAfter(d.Rig, began, isDeletion)[0] - tt.sentAfter; late < 0 || late > 2*time.Second {
					t.Errorf("the deletion was sent %v after the %v that it should have waited", late, tt.sentAfter)
				}
				if tt.reason != "" {
					d.expectEvent(tt.reason, tt.reasonNames)
				} else if events := d.Events(event.VolumesStillAttached); len(events) > 0 {
					t.Errorf("there are the Events %+v", events)
				}
			})
		})
	}
}

func TestOneMachinesVolumesHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.Options{World: hetznersim.NewWorld(twoGroups(2))})
		held, free := r.Servers("a")[0], r.Servers("a")[1]
		r.Cluster.SetVolumes(held.Name, "pv-1")
		r.Delete("a", held, free)
		time.Sleep(time.Minute)
		work := r.Groups.Status()[0].Work
		if exists(r, free) || len(work) != 1 || work[0].Step != "waiting for volumes to be detached" {
			t.Errorf("the work is %+v", work)
		}
	})
}
