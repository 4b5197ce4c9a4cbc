package guard_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// exposed returns a healthy World whose CCM may be one that wipes.
func exposed() *audittest.World {
	w := audittest.New(4)
	w.Edit(func(s *audittest.State) { s.Wipes = true })
	return w
}

// kubernetes/cloud-provider-openstack#2699
func TestAsksForASyncWheneverATaintComesOrGoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := exposed()
		start(t, w, cleanup.Enforce)
		pass(idle)
		for _, step := range []struct {
			name   string
			change func(*audittest.State)
			syncs  int
		}{
			{"a taint", func(s *audittest.State) { s.Node(1).Condemned = true }, 1},
			{"a second taint", func(s *audittest.State) { s.Node(2).Condemned = true }, 2},
			{"a tainted Node goes", func(s *audittest.State) { s.DropNode(1) }, 2},
			{"a taint is lifted", func(s *audittest.State) { s.Node(2).Condemned = false }, 3},
			{"a Node waits for its finalizer", func(s *audittest.State) { s.Node(3).Terminating = true }, 4},
			{"a Node comes", func(s *audittest.State) { s.Join(5); s.Wire(5) }, 4},
		} {
			w.Edit(step.change)
			pass(500 * time.Millisecond)
			if w.State().Count("Annotate") != step.syncs {
				t.Fatalf("%s: %d syncs, want %d", step.name, w.State().Count("Annotate"), step.syncs)
			}
		}
	})
}

func TestAsksForASyncOfATaintThatCameBeforeTheStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := exposed()
		w.Edit(func(s *audittest.State) { s.Node(1).Condemned = true })
		start(t, w, cleanup.Enforce)
		pass(time.Second)
		if w.State().Count("Annotate") != 1 {
			t.Errorf("%d syncs", w.State().Count("Annotate"))
		}
	})
}

func TestAsksForNoSyncThatWouldDropANeededNodeUntilOneIsComingAnyway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := exposed()
		needed, settings := w.State().Node(1).UID, config(w, cleanup.Enforce)
		settings.StillServing = func(n *machine.Node) bool { return n.Condemned && n.UID == needed }
		run(t, guard.New(settings))
		pass(idle)
		w.Edit(func(s *audittest.State) { s.Node(1).Condemned, s.Node(2).Condemned = true, true })
		pass(time.Minute)
		if syncs := w.State().Count("Annotate"); syncs != 0 {
			t.Errorf("%d syncs during the drain", syncs)
		}
		w.Edit(func(s *audittest.State) { s.Node(2).Deleting = true })
		pass(time.Second)
		if syncs := w.State().Count("Annotate"); syncs != 1 {
			t.Errorf("%d syncs once a machine is being deleted", syncs)
		}
	})
}

func TestAsksForNoSyncWhereItIsNotNeededOrAllowed(t *testing.T) {
	tests := map[string]struct {
		mode   cleanup.Mode
		change func(*audittest.State)
	}{
		"no rules to wipe":       {cleanup.Enforce, func(s *audittest.State) { s.Wipes = false }},
		"the guard reports":      {cleanup.Report, func(*audittest.State) {}},
		"the Service opts out":   {cleanup.Enforce, func(s *audittest.State) { s.Services[0].Annotations[liveness.ModeAnnotation] = "report" }},
		"the Service is deleted": {cleanup.Enforce, func(s *audittest.State) { s.Services = nil }},
	}
	for name, tt := range tests {
		synctest.Test(t, func(t *testing.T) {
			w := exposed()
			w.Edit(tt.change)
			start(t, w, tt.mode)
			pass(idle)
			w.Edit(func(s *audittest.State) { s.Node(1).Condemned = true })
			pass(time.Hour)
			if w.State().Count(writes...) > 0 {
				t.Errorf("%s: Events %v", name, w.State().Events)
			}
		})
	}
}

func TestKeepsAskingForTheSyncThatPreventsAWipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := exposed()
		start(t, w, cleanup.Enforce)
		pass(idle)
		on(w, "Annotate", func(s *audittest.State) error {
			if s.Count("Annotate") < 3 {
				return errors.New("unavailable")
			}
			return nil
		})
		w.Edit(func(s *audittest.State) { s.Node(1).Condemned = true })
		pass(10 * time.Second)
		if s := w.State(); !s.ToldOnce(event.BalancerNudged, "a scale-down has begun") || len(s.Told(event.BalancerFault)) == 0 {
			t.Errorf("Events: %v", s.Events)
		}
	})
}
