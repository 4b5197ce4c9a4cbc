package guard_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

func TestAsksForNoSyncThatWouldPutBackAMachineBeingDeleted(t *testing.T) {
	for tainted, wantSyncs := range map[bool]int{true: 1, false: 0} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			w.Edit(func(s *audittest.State) { s.DropBackend(1); s.Node(1).Condemned = tainted })
			cfg := config(w, cleanup.Enforce)
			cfg.Departing = func(id string) bool { return id == audittest.ID(1) }
			run(t, guard.New(cfg))
			pass(30 * time.Second)
			if serves(w, 1) || !serves(w, 3) || w.State().Count("Annotate") != wantSyncs {
				t.Errorf("tainted %t: backends %v, Events %v", tainted, w.State().Backends, reasons(w))
			}
		})
	}
}

func TestAddsNoBackendWhileDeletionsAreUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := wiped()
		w.Edit(func(s *audittest.State) { s.DropBackend(2) })
		var known atomic.Bool
		cfg := config(w, cleanup.Enforce)
		cfg.DeparturesKnown = known.Load
		run(t, guard.New(cfg))
		pass(time.Hour)
		if s := w.State(); s.Count("AddBackend", "Annotate") > 0 || len(s.Rules) != 1 || len(s.Told(event.BalancerGivenUp)) > 0 {
			t.Errorf("rules %v, Events %v", s.Rules, reasons(w))
		}
		known.Store(true)
		pass(2 * time.Minute)
		if !serves(w, 2) {
			t.Errorf("no backend: %v", reasons(w))
		}
	})
}

// slow has an addition wait in a queue, and then take a while in the cloud.
type slow struct{ cleanup.Balancers }

const queued, inFlight = 20 * time.Second, 20 * time.Second

func (s slow) AddBackend(ctx context.Context, backend cleanup.Backend) error {
	time.Sleep(queued)
	if err := precondition.Check((&http.Request{Method: http.MethodPost}).WithContext(ctx)); err != nil {
		return err
	}
	time.Sleep(inFlight)
	return s.Balancers.AddBackend(ctx, backend)
}

// Whenever the deletion begins, the machine ends up either never added, or
// among the backends that the hook reads and then removes.
func TestADeletionSeesEveryBackendThatTheGuardCauses(t *testing.T) {
	const controllerTakes = 8 * time.Second
	for _, controllerWorks := range []bool{true, false} {
		for begins := time.Second / 2; begins < time.Minute; begins += time.Second {
			synctest.Test(t, func(t *testing.T) {
				w := lacking()
				if controllerWorks {
					on(w, "Annotate", func(*audittest.State) error {
						time.AfterFunc(controllerTakes, func() { w.Edit(func(s *audittest.State) { s.Wire(3) }) })
						return nil
					})
				}
				var departing atomic.Bool
				cfg := config(w, cleanup.Enforce)
				cfg.Cloud.Balancers = slow{cfg.Cloud.Balancers}
				cfg.Departing = func(id string) bool { return id == audittest.ID(3) && departing.Load() }
				g := guard.New(cfg)
				run(t, g)

				pass(begins)
				departing.Store(true)
				err := g.AwaitRepairs(t.Context(), []machine.Machine{{ID: audittest.ID(3)}})
				read := w.State().Backends
				pass(10 * time.Minute)
				if now := w.State().Backends; err != nil || len(now) != len(read) {
					t.Errorf("CCM works %t, deletion at %s: the hook read %v (%v), and now there are %v", controllerWorks, begins, read, err, now)
				}
			})
		}
	}
}

func TestADeletionWaitsForTheEndOfASyncThatTheGuardAskedFor(t *testing.T) {
	for syncTakes, wantWait := range map[time.Duration]time.Duration{
		time.Second: 15 * time.Second, time.Minute: time.Minute, time.Hour: 90 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			w, asked := lacking(), make(chan struct{})
			on(w, "Annotate", func(*audittest.State) error {
				close(asked)
				return nil
			})
			var departing atomic.Bool
			cfg := config(w, cleanup.Enforce)
			cfg.Departing = func(id string) bool { return id == audittest.ID(1) && departing.Load() }
			g := guard.New(cfg)
			run(t, g)

			<-asked
			began := time.Now()
			departing.Store(true)
			defer time.AfterFunc(syncTakes, func() { w.ReportSync("web", "EnsuredLoadBalancer") }).Stop()
			err := g.AwaitRepairs(t.Context(), []machine.Machine{{ID: audittest.ID(1)}})
			if waited := time.Since(began).Truncate(time.Second); err != nil || waited != wantWait {
				t.Errorf("beside a sync of %v it waited %v (%v), want %v", syncTakes, waited, err, wantWait)
			}
		})
	}
}

func TestAQueuedAdditionIsWithdrawnWhenItsNodeOrServiceChanges(t *testing.T) {
	for name, change := range map[string]func(*audittest.State){
		"tainted":   func(s *audittest.State) { s.Node(3).Condemned = true },
		"opted out": func(s *audittest.State) { s.Services[0].Annotations["tidyscale.io/guard"] = "off" },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			cfg := config(w, cleanup.Enforce)
			cfg.Cloud.Balancers = slow{cfg.Cloud.Balancers}
			run(t, guard.New(cfg))
			pass(25 * time.Second)
			if w.State().Count("Gone") != 1 {
				t.Fatalf("%s: no addition is queued", name)
			}
			w.Edit(change)
			pass(time.Hour)
			if serves(w, 3) || len(w.State().Told(event.BalancerFault)) != 1 {
				t.Errorf("%s: Events %v", name, w.State().Events)
			}
		})
	}
}

func TestServicesThatShareAPoolAddABackendOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		w.Edit(func(s *audittest.State) {
			s.Services, s.Shares = append(s.Services, audittest.Service("api")), map[string]string{"api": "web"}
		})
		cfg := config(w, cleanup.Enforce)
		cfg.Cloud.Balancers = slow{cfg.Cloud.Balancers}
		run(t, guard.New(cfg))
		pass(time.Hour)
		if w.State().Count("AddBackend") != 1 {
			t.Errorf("%d additions", w.State().Count("AddBackend"))
		}
	})
}
