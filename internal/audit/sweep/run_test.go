package sweep_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/event"
)

func periodic(w *audittest.World, settings sweep.Settings) *sweep.Sweeper {
	cfg := config(w)
	cfg.Settings = settings
	return sweep.New(cfg)
}

func TestByDefaultReportsSoonAfterStartAndThenHourly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(2)
		sweeper := periodic(w, sweep.Settings{})
		stop := run(t, sweeper)
		pass(2 * time.Minute)
		if got := sweeper.Status().Last.Remaining(""); got != 2 {
			t.Errorf("%d leftovers after two minutes, want 2", got)
		}
		pass(3*time.Hour + 10*time.Minute)
		if s := w.State(); s.Count("Tables") != 4*2 || s.Count(removals...) != 0 || len(s.Told(event.LeftoverFound)) != 4*2 {
			t.Errorf("%d reads, %d removals, Events %v", s.Count("Tables"), s.Count(removals...), s.Events)
		}

		stop()
		if last := sweeper.Status().Last; !last.At.IsZero() {
			t.Errorf("figures outlast the term: %+v", last)
		}
		run(t, sweeper)
		pass(2 * time.Minute)
		if sweeper.Status().Last.Remaining("") != 2 {
			t.Error("a second term did not sweep")
		}
	})
}

func TestOffMakesNoRequest(t *testing.T) {
	w := leaked(2)
	periodic(w, sweep.Settings{Mode: cleanup.Off}).Run(t.Context())
	if calls := w.State().Calls; len(calls) != 0 {
		t.Errorf("calls: %v", calls)
	}
}

func TestEachPassHasACap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(45)
		run(t, periodic(w, sweep.Settings{Mode: cleanup.Enforce}))
		pass(10 * time.Minute)
		for _, want := range []int{25, 5, 0} {
			if got := len(w.State().Tables[0].Routes) - 3; got != want {
				t.Errorf("%d dead routes are left, want %d", got, want)
			}
			pass(time.Hour)
		}
	})
}

// hetznercloud/hcloud-cloud-controller-manager#505
func TestStuckLeftoversAreTriedOnceAndStarveNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(2)
		w.Edit(func(s *audittest.State) {
			s.Backends = append(s.Backends, s.Backend("web", 9))
			s.Before = failing("RemoveRoute", fault.Errorf(fault.Permanent, "no"))
		})
		sweeper := periodic(w, sweep.Settings{Mode: cleanup.Enforce, MaxRemovals: 2})
		run(t, sweeper)
		pass(6 * time.Hour)
		s := w.State()
		if s.Count("RemoveRoute") != 2 || len(s.Told(event.LeftoverStuck)) != 2 || s.HasBackend(s.Backend("web", 9)) {
			t.Errorf("%d attempts, backends %v, Events %v", s.Count("RemoveRoute"), s.Backends, s.Events)
		}
		if f := sweeper.Status().Last.Findings; len(f) != 2 || f[0].State != sweep.Stuck {
			t.Errorf("findings: %+v", f)
		}
	})
}

// refusing is a Router that can't remove some routes just now.
type refusing struct {
	cleanup.Router
	busy func(cleanup.Route) bool
}

func (r refusing) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	if r.busy(route) {
		return fault.Errorf(fault.TryLater, "busy")
	}
	return r.Router.RemoveRoute(ctx, route)
}

func TestLeftoversThatKeepFailingStarveNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, last := leaked(8), audittest.Route(107)
		cfg := config(w)
		cfg.Settings.Mode = cleanup.Enforce
		cfg.Cloud.Router = refusing{cfg.Cloud.Router, func(r cleanup.Route) bool { return r != last }}
		run(t, sweep.New(cfg))
		pass(time.Hour)
		if w.State().HasRoute(last) {
			t.Error("the one route that can be removed never had its turn")
		}
	})
}

func TestLeftoversThatAreOnlyReportedDoNotUseUpTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(30)
		w.Edit(func(s *audittest.State) { s.Backends = append(s.Backends, s.Backend("web", 9)) })
		cfg := config(w)
		cfg.Modes = map[string]cleanup.Mode{cleanup.RoutesHook: cleanup.Report}
		report, err := sweep.New(cfg).Once(t.Context(), cleanup.Enforce, 20)
		if s := w.State(); err != nil || s.HasBackend(s.Backend("web", 9)) || s.Count("RemoveRoute") > 0 {
			t.Errorf("error %v, backends %v, %d routes removed", err, s.Backends, s.Count("RemoveRoute"))
		}
		if notes := strings.Join(report.Notes, " "); strings.Contains(notes, "left for the next") {
			t.Errorf("notes: %s", notes)
		}
	})
}

func TestAFailedPassShowsAndIsTriedAgainSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(1)
		w.Edit(func(s *audittest.State) { s.Before = failing("CurrentNodes", errors.New("not synced")) })
		sweeper := periodic(w, sweep.Settings{Mode: cleanup.Enforce})
		run(t, sweeper)
		pass(time.Minute)
		if got := sweeper.Status().Error; got != "reading Nodes: not synced" || !w.State().ToldOnce(event.SweepHalted, got) {
			t.Errorf("error %q, Events %v", got, w.State().Events)
		}
		w.Edit(func(s *audittest.State) { s.Before = nil })
		pass(6 * time.Minute)
		if sweeper.Status().Error != "" || w.State().HasRoute(audittest.Route(100)) {
			t.Errorf("status: %+v", sweeper.Status())
		}
	})
}

func TestOneFailedRemovalIsTriedAgainSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(1)
		w.Edit(func(s *audittest.State) { s.Before = failing("RemoveRoute", errors.New("unauthorized")) })
		run(t, periodic(w, sweep.Settings{Mode: cleanup.Enforce}))
		pass(2 * time.Minute)
		if n := w.State().Count("RemoveRoute"); n != 1 {
			t.Fatalf("the first pass tried %d removals, want 1", n)
		}
		w.Edit(func(s *audittest.State) { s.Before = nil })
		pass(6 * time.Minute)
		if w.State().HasRoute(audittest.Route(100)) {
			t.Error("the stale route waits for the hourly pass")
		}
	})
}

func TestWarnings(t *testing.T) {
	tests := []struct {
		name               string
		dead, limit, later int
		full, leaking      int
	}{
		{name: "a healthy table", limit: 30},
		{name: "one old route", dead: 1, limit: 30},
		{name: "a new one by the next pass", dead: 1, later: 1, limit: 30, leaking: 1},
		{name: "several", dead: 3, limit: 30, leaking: 2},
		{name: "just under four fifths", dead: 20, limit: 30, leaking: 2},
		{name: "four fifths", dead: 21, limit: 30, full: 2, leaking: 2},
		{name: "full of live routes", limit: 3, full: 2},
		{name: "no known limit"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := leaked(tt.dead)
				w.Edit(func(s *audittest.State) { s.Tables[0].Limit = tt.limit })
				run(t, periodic(w, sweep.Settings{}))
				pass(30 * time.Minute)
				for i := range tt.later {
					w.Edit(func(s *audittest.State) { s.AddRoutes(audittest.Route(200 + i)) })
				}
				pass(time.Hour)
				if s := w.State(); len(s.Told(event.RouteTableFull)) != tt.full || len(s.Told(event.RoutesLeaking)) != tt.leaking {
					t.Errorf("full: %q; leaking: %q", s.Told(event.RouteTableFull), s.Told(event.RoutesLeaking))
				}
			})
		})
	}
}

func TestValidate(t *testing.T) {
	if err := (sweep.Settings{}).Validate(); err != nil {
		t.Errorf("the defaults: %v", err)
	}
	for key, bad := range map[string]sweep.Settings{"mode": {Mode: "on"}, "interval": {Interval: -1}, "maxRemovals": {MaxRemovals: -1}} {
		if err := bad.Validate(); err == nil || !strings.HasPrefix(err.Error(), key+": ") {
			t.Errorf("%+v: error %v, want one about %s", bad, err, key)
		}
	}
}
