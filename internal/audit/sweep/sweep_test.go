package sweep_test

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/event"
)

var (
	removals  = []string{"RemoveRoute", "RemoveBackend"}
	errBroken = errors.New("broken")
)

func config(w *audittest.World) sweep.Config {
	return sweep.Config{
		Cloud: w.Cloud(), Cluster: w, PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")},
		Remover: cleanup.NewRemover("test", w.Record), Events: w.Record,
	}
}

func enforce(t *testing.T, cfg sweep.Config) sweep.Report {
	t.Helper()
	report, err := sweep.New(cfg).Once(t.Context(), cleanup.Enforce, sweep.CommandLimit)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// run sweeps periodically until stop is called or the test ends.
func run(t *testing.T, s *sweep.Sweeper) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go s.Run(ctx)
	return func() { cancel(); synctest.Wait() }
}

func pass(d time.Duration) { time.Sleep(d); synctest.Wait() }

// leaked returns three healthy members and the routes of n that are gone.
func leaked(n int) *audittest.World {
	w := audittest.New(3)
	w.Edit(func(s *audittest.State) {
		for i := range n {
			s.AddRoutes(audittest.Route(100 + i))
		}
	})
	return w
}

func TestReportsWithEvidenceAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(2)
		w.Edit(func(s *audittest.State) { s.Wire(9) })
		got, err := sweep.New(config(w)).Once(t.Context(), cleanup.Report, sweep.CommandLimit)
		if err != nil {
			t.Fatal(err)
		}
		var evidence [][]string
		for _, f := range got.Findings {
			evidence = append(evidence, append([]string{f.What, string(f.State)}, f.Evidence...))
		}
		want := [][]string{
			{"route 10.42.9.0/24 via 10.0.0.9", "found", "10.42.9.0/24 is in the pod range 10.42.0.0/16", "10.0.0.9 is in 10.0.0.0/16, where the cluster's Nodes live", "nothing in the cloud has 10.0.0.9, and no Node", "two reads, 3s apart, agree"},
			{"backend 10.0.0.9:30080 of load balancer web", "found", "its pool serves Service default/web", "nothing in the cloud has 10.0.0.9, and no Node", "two reads, 3s apart, agree"},
		}
		if diff := cmp.Diff(want, evidence); diff != "" {
			t.Errorf("findings (-want +got):\n%s", diff)
		}
		if diff := cmp.Diff([]sweep.TableUse{{ID: audittest.Table, Routes: 3, Limit: 100, Dead: 1}}, got.Tables); diff != "" {
			t.Errorf("tables (-want +got):\n%s", diff)
		}
		if n := w.State().Count(removals...); n != 0 || got.Remaining("") != 2 || got.Remaining(cleanup.RoutesHook) != 1 {
			t.Errorf("%d removals, and %d leftovers remain", n, got.Remaining(""))
		}
	})
}

// kubernetes/autoscaler#7227
func TestClearsNinetyOldRoutesPacedAndOnFreshReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(90)
		w.Edit(func(s *audittest.State) { s.Latency = time.Second })
		report := enforce(t, config(w))

		s := w.State()
		if len(s.Tables[0].Routes) != 3 || report.Remaining("") != 0 {
			t.Fatalf("%d routes are left, want 3", len(s.Tables[0].Routes))
		}
		var read, removed time.Time
		for _, call := range s.Calls {
			if call.Cloud && call.Priority != budget.Background {
				t.Errorf("%s is not background work", call.Method)
			}
			switch call.Method {
			case "Tables":
				read = call.At
			case "RemoveRoute":
				if call.At.Sub(read) > time.Minute || call.At.Sub(removed) < 2*time.Second {
					t.Errorf("a removal came %s after the read and %s after the last", call.At.Sub(read), call.At.Sub(removed))
				}
				removed = call.At
			}
		}
		if reads := s.Count("Tables"); reads > 5 || s.Count("Holders") != reads {
			t.Errorf("%d reads of the table and %d of the addresses, want two and one a minute", reads, s.Count("Holders"))
		}
	})
}

func TestSparesWhatComesToLife(t *testing.T) {
	joinElsewhere := func(s *audittest.State) {
		s.Join(50)
		s.Node(50).PodCIDRs = []netip.Prefix{audittest.Route(101).Destination}
	}
	tests := []struct {
		name   string
		method string // the change comes just before the nth call of it
		nth    int
		change func(*audittest.State)
	}{
		{"a machine takes the address between the reads", "Tables", 2, func(s *audittest.State) { s.Join(101); s.DropNode(101) }},
		{"a Node takes the address after both reads", "RemoveRoute", 1, func(s *audittest.State) { s.Join(101) }},
		{"a Node takes the pod range after both reads", "RemoveRoute", 1, joinElsewhere},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := leaked(2)
				w.Edit(func(s *audittest.State) {
					s.Before = func(s *audittest.State, method string) error {
						if method == tt.method && s.Count(method) == tt.nth {
							tt.change(s)
						}
						return nil
					}
				})
				report := enforce(t, config(w))
				if s := w.State(); s.HasRoute(audittest.Route(100)) || !s.HasRoute(audittest.Route(101)) || report.Remaining("") != 0 {
					t.Errorf("routes %v, report %+v", s.Tables[0].Routes, report)
				}
			})
		})
	}
}

func TestOneReadIsNotEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(1)
		w.Edit(func(s *audittest.State) {
			s.Before = func(s *audittest.State, method string) error {
				if method == "Tables" && s.Count(method) == 2 {
					s.DropMachine(3)
					s.DropNode(3)
				}
				return nil
			}
		})
		if report := enforce(t, config(w)); len(report.Findings) != 1 || !w.State().HasRoute(audittest.Route(3)) {
			t.Errorf("findings: %+v", report.Findings)
		}
	})
}

func TestAFailedReadRemovesNothing(t *testing.T) {
	for _, method := range []string{"Tables", "Services", "Serving", "CurrentNodes", "List", "Gone", "Holders", "Nodes"} {
		for nth := 1; nth <= 2 && (nth == 1 || method != "Nodes"); nth++ {
			synctest.Test(t, func(t *testing.T) {
				w := audittest.New(3)
				w.Edit(func(s *audittest.State) {
					s.NameMachines()
					s.Wire(9)
					s.Before = func(s *audittest.State, called string) error {
						if called == method && s.Count(method) == nth {
							return errBroken
						}
						return nil
					}
				})
				_, err := sweep.New(config(w)).Once(t.Context(), cleanup.Enforce, 10)
				if n := w.State().Count(removals...); n != 0 || !errors.Is(err, errBroken) {
					t.Errorf("call %d of %s failed: %d removals, error %v", nth, method, n, err)
				}
			})
		}
	}
}

func TestReadsTooSlowToBeFreshRemoveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(1)
		w.Edit(func(s *audittest.State) { s.Latency = 20 * time.Second })
		_, err := sweep.New(config(w)).Once(t.Context(), cleanup.Enforce, 10)
		if err == nil || !strings.Contains(err.Error(), "too slow") || !w.State().HasRoute(audittest.Route(100)) {
			t.Errorf("error %v, routes %v", err, w.State().Tables[0].Routes)
		}
	})
}

func TestHaltsOnImplausibleReads(t *testing.T) {
	tests := []struct {
		name, want   string
		noKubernetes bool
		change       func(*audittest.State)
	}{
		{"no Nodes", "lists no Nodes", false, func(s *audittest.State) { s.Nodes = nil }},
		{"a Ready Node's address is vacant", "Node m2 is Ready there", false, func(s *audittest.State) { s.Hidden = append(s.Hidden, audittest.Address(2)) }},
		{"another project's credentials", "no machine at all", false, func(s *audittest.State) { s.Machines = nil }},
		{"the same without Kubernetes", "no machine at all", true, func(s *audittest.State) { s.Machines = nil }},
		{"every machine's address is vacant", "no machine at all", true, func(s *audittest.State) {
			s.Hidden = append(s.Hidden, audittest.Address(1), audittest.Address(2), audittest.Address(3))
		}},
		{"another cluster's kubeconfig", "no Node runs on a machine of this account", false, func(s *audittest.State) {
			for i := range s.Nodes {
				s.Nodes[i].ProviderID = "other://x"
			}
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := leaked(5)
				w.Edit(tt.change)
				cfg := config(w)
				if tt.noKubernetes {
					cfg.Cluster = nil
				}
				report, s := enforce(t, cfg), w.State()
				if !strings.Contains(report.Halted, tt.want) || !s.ToldOnce(event.SweepHalted, tt.want) || s.Count(removals...) != 0 {
					t.Errorf("halted %q, %d removals, Events %v", report.Halted, s.Count(removals...), s.Events)
				}
			})
		})
	}
}

func TestHaltsMidwayWhenARenewedReadIsImplausible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(90)
		time.AfterFunc(30*time.Second, func() { w.Edit(func(s *audittest.State) { s.Machines = nil }) })
		report := enforce(t, config(w))
		if left := report.Remaining(""); report.Halted == "" || left < 25 || len(w.State().Tables[0].Routes) != 3+left {
			t.Errorf("halted %q with %d left", report.Halted, left)
		}
	})
}

func TestGivesUpOnAPassWhenRemovalsKeepFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaked(10)
		w.Edit(func(s *audittest.State) { s.Before = failing("RemoveRoute", fault.Errorf(fault.TryLater, "locked")) })
		report, err := sweep.New(config(w)).Once(t.Context(), cleanup.Enforce, 10)
		if err == nil || w.State().Count(removals...) != 3 || report.Findings[2].State != sweep.Failed || report.Remaining("") != 10 {
			t.Errorf("error %v after %d attempts", err, w.State().Count(removals...))
		}
	})
}

func failing(method string, err error) func(*audittest.State, string) error {
	return func(_ *audittest.State, called string) error {
		if called == method {
			return err
		}
		return nil
	}
}
