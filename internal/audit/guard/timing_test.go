package guard_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/event"
)

// idle is long enough for the guard to be back at its slowest pace, and ends
// two minutes after a check.
const idle = time.Hour + 2*time.Minute

func TestSchedule(t *testing.T) {
	edit := func(f func(*audittest.State)) func(*audittest.World) { return func(w *audittest.World) { w.Edit(f) } }
	timed, once := []int{480, 1080}, []int{1, 601}
	quick := []int{1, 5, 13, 29, 61, 121, 181, 241, 301, 361, 421, 481, 541, 601}
	alert := append([]int{1}, quick[4:]...)
	tests := []struct {
		name   string
		change func(*audittest.World)
		want   []int
	}{
		{"nothing changes", edit(func(*audittest.State) {}), timed},
		{"a label changes", edit(func(s *audittest.State) { s.Node(1).Labels = "a=b" }), []int{60, 660}},
		{"a Node comes", edit(func(s *audittest.State) { s.Join(4); s.Wire(4) }), quick},
		{"a Node goes", edit(func(s *audittest.State) { s.DropNode(2) }), alert},
		{"a Node is replaced", edit(func(s *audittest.State) { s.Node(2).UID = "new" }), quick},
		{"a Node turns Ready", edit(func(s *audittest.State) { s.Node(3).Ready = true }), quick},
		{"a Service changes", func(w *audittest.World) { w.EditService("web", func(s *corev1.Service) { s.Annotations["a"] = "b" }) }, once},
		{"a Service's label changes", func(w *audittest.World) {
			w.EditService("web", func(s *corev1.Service) { s.Labels = map[string]string{"a": "b"} })
		}, timed},
		{"the CCM begins a sync", func(w *audittest.World) { w.ReportSync("web", "EnsuringLoadBalancer") }, timed},
		{"the CCM has synced", func(w *audittest.World) { w.ReportSync("web", "UpdatedLoadBalancer") }, once},
		{"the CCM has failed", func(w *audittest.World) { w.ReportSync("web", "SyncLoadBalancerFailed") }, once},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := audittest.New(3)
				w.Edit(func(s *audittest.State) { s.Node(3).Ready = false })
				start(t, w, cleanup.Enforce)
				pass(idle)
				w.Edit(func(s *audittest.State) { s.Calls = nil })
				changed := time.Now()
				tt.change(w)
				pass(19 * time.Minute)

				var got []int
				for _, call := range w.State().Calls {
					if call.Method == "Serving" {
						got = append(got, int(call.At.Sub(changed).Seconds()))
					}
					if call.Cloud && call.Priority != budget.Background {
						t.Errorf("%s is not background work", call.Method)
					}
				}
				if diff := cmp.Diff(tt.want, got); diff != "" || len(w.State().Events) > 0 {
					t.Errorf("Events %v; seconds of the checks (-want +got):\n%s", w.State().Events, diff)
				}
			})
		})
	}
}

func TestAClusterThatNeverRestsIsCheckedEveryFourSecondsAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		start(t, w, cleanup.Enforce)
		for range 400 {
			w.ReportSync("web", "UpdatedLoadBalancer")
			pass(time.Second)
		}
		if got := w.State().Count("Serving"); got < 90 || got > 101 {
			t.Errorf("%d checks in 400 s", got)
		}
	})
}

func TestGivesAHealthyControllerAsLongAsItKeepsAdding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(1)
		w.Edit(func(s *audittest.State) {
			s.Services = append(s.Services, audittest.Service("api"))
			s.Backends = append(s.Backends, s.Backend("api", 1))
		})
		start(t, w, cleanup.Enforce)
		pass(idle)
		w.Edit(func(s *audittest.State) {
			for i := 2; i <= 16; i++ {
				s.Join(i)
			}
		})
		// One load balancer after the other, and one backend after the other.
		for _, pool := range []string{"web", "api"} {
			for i := 2; i <= 16; i++ {
				pass(8 * time.Second)
				w.Edit(func(s *audittest.State) { s.Backends = append(s.Backends, s.Backend(pool, i)) })
			}
		}
		pass(time.Hour)
		if w.State().Count(writes...) > 0 || len(w.State().Events) > 0 {
			t.Errorf("Events: %v", w.State().Events)
		}
	})
}

func TestDoesNotWaitForAControllerThatHasFailedHereAndIsBusyElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(1)
		w.Edit(func(s *audittest.State) {
			s.Services = append(s.Services, audittest.Service("api"))
			s.Backends = append(s.Backends, s.Backend("api", 1))
		})
		start(t, w, cleanup.Enforce)
		pass(idle)
		for i := 2; i <= 6; i++ {
			w.Edit(func(s *audittest.State) { s.Join(i); s.Backends = append(s.Backends, s.Backend("api", i)) })
			w.ReportSync("web", "UpdateLoadBalancerFailed")
			pass(6 * time.Second)
		}
		if !serves(w, 2) {
			t.Errorf("no backend after 30 s: %v", reasons(w))
		}
	})
}

func TestDoesNotTakeCleanupsRemovalsForTheControllersWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes, newcomer = 20, 40
		w := audittest.New(nodes)
		cfg := config(w, cleanup.Enforce)
		cfg.Departing = func(id string) bool { return id != audittest.ID(nodes) && id != audittest.ID(newcomer) }
		run(t, guard.New(cfg))
		pass(time.Hour)
		w.Edit(func(s *audittest.State) { s.Join(newcomer) })
		for leaver := 1; leaver <= 6; leaver++ {
			w.Edit(func(s *audittest.State) { s.DropBackend(leaver) })
			pass(5 * time.Second)
		}
		if !serves(w, newcomer) {
			t.Errorf("no backend after 30 s: %v", reasons(w))
		}
	})
}

func TestDoesNotAskAControllerThatIsInTheMiddleOfASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		start(t, w, cleanup.Enforce)
		pass(time.Hour)
		w.Edit(func(s *audittest.State) { s.Join(4) })
		pass(5 * time.Second)
		w.ReportSync("web", "EnsuringLoadBalancer")
		pass(15 * time.Second)
		if w.State().Count("Annotate", "AddBackend") > 0 {
			t.Errorf("it did not wait: %v", reasons(w))
		}
		// This sync never ends.
		pass(20 * time.Second)
		if !serves(w, 4) {
			t.Errorf("no backend: %v", reasons(w))
		}
	})
}

func TestAsksForNoSyncWhileTheControllersOwnAreFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		start(t, w, cleanup.Enforce)
		pass(time.Hour)
		w.Edit(func(s *audittest.State) { s.Join(4) })
		w.ReportSync("web", "UpdateLoadBalancerFailed")
		pass(15 * time.Second)
		if !serves(w, 4) || w.State().Count("Annotate") > 0 {
			t.Errorf("backends %v, Events %v", w.State().Backends, reasons(w))
		}
	})
}

func TestWaitsAMinuteAtMostForABusyLoadBalancer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		w.Edit(func(s *audittest.State) { s.Busy = true })
		start(t, w, cleanup.Enforce)
		pass(time.Minute)
		if len(w.State().Events) > 0 {
			t.Errorf("Events: %v", w.State().Events)
		}
		pass(30 * time.Second)
		if !serves(w, 3) {
			t.Errorf("no backend: %v", reasons(w))
		}
	})
}

func TestGivesANewServiceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(2)
		w.Edit(func(s *audittest.State) { s.Backends, s.Services[0].Status = nil, corev1.ServiceStatus{} })
		g := start(t, w, cleanup.Enforce)
		pass(59 * time.Second)
		if len(w.State().Events) > 0 {
			t.Errorf("Events: %v", w.State().Events)
		}
		pass(2 * time.Minute)
		if !serves(w, 2) || len(g.Status().Outages) > 0 {
			t.Errorf("Events %v, outages %v", reasons(w), g.Status().Outages)
		}
	})
}

func TestEachWipeIsAnOutageOfItsOwnAndEndsInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := wiped()
		w.Edit(func(s *audittest.State) { s.Rules = s.WantedRules(s.Services[0]) })
		cfg := config(w, cleanup.Enforce)
		cfg.Events = event.Quiet(time.Hour, w.Record)
		g := guard.New(cfg)
		run(t, g)
		pass(idle)
		for wipe := 1; wipe <= 3; wipe++ {
			// Nothing in Kubernetes tells of it.
			w.Edit(func(s *audittest.State) { s.Rules = nil })
			pass(7 * time.Second)
			told := w.State().Told(event.BalancerFault)
			if len(w.State().Rules) != 1 || len(told) != wipe || g.Status().Outages[guard.MissingRule] != wipe {
				t.Fatalf("wipe %d: rules %v, told %q, status %+v", wipe, w.State().Rules, told, g.Status())
			}
			if last := told[wipe-1]; !strings.HasPrefix(last, "Traffic is blocked since") || !strings.Contains(last, "rule TCP/30080 from 203.0.113.0/24 is missing") {
				t.Errorf("told %q", last)
			}
			pass(time.Minute + time.Second)
		}
	})
}

func TestNeverGivesUpOnWipesThatComeWithEachNewNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := wiped()
		start(t, w, cleanup.Enforce)
		for i := 3; i < 40; i++ {
			w.Edit(func(s *audittest.State) { s.Join(i); s.Wire(i) })
			pass(700 * time.Millisecond)
			w.Edit(func(s *audittest.State) { s.Rules = nil })
			pass(time.Duration(i%5) * 500 * time.Millisecond)
		}
		pass(15 * time.Second)
		if len(w.State().Rules) != 1 || len(w.State().Told(event.BalancerGivenUp)) > 0 {
			t.Errorf("Events: %v", reasons(w))
		}
	})
}

func TestResumingARuleWorksOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := wiped()
		start(t, w, cleanup.Enforce)
		for round := 1; round <= 2; round++ {
			for range 10 {
				pass(time.Minute)
				w.Edit(func(s *audittest.State) { s.Rules = nil })
			}
			if s := w.State(); s.Count("AddRule") != 3*round || len(s.Told(event.BalancerGivenUp)) != round {
				t.Fatalf("round %d: %d additions, Events %v", round, s.Count("AddRule"), reasons(w))
			}
			w.EditService("web", func(s *corev1.Service) { s.Annotations[guard.ResyncAnnotation] = "resume" })
		}
	})
}

func TestWorksWithoutTheRightToWatchAndSaysSoOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		w.Edit(func(s *audittest.State) {
			s.Before = func(_ *audittest.State, method string) error {
				if strings.HasPrefix(method, "Watch") {
					return apierrors.NewForbidden(corev1.Resource("services"), "", errors.New("no"))
				}
				return nil
			}
		})
		start(t, w, cleanup.Enforce)
		pass(idle)
		w.Edit(func(s *audittest.State) { s.Join(4) })
		pass(30 * time.Second)
		// Once for Services and once for Events.
		if s := w.State(); !serves(w, 4) || len(s.Told(event.BalancerUnwatched)) != 2 || s.Count("WatchSyncs") > 20 {
			t.Errorf("%d watches, Events %v", s.Count("WatchSyncs"), reasons(w))
		}
	})
}
