package guard_test

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

func reasons(w *audittest.World) []event.Reason {
	var all []event.Reason
	for _, e := range w.State().Events {
		all = append(all, e.Reason)
	}
	return all
}

func TestAsksTheControllerFirstAndThenAddsItself(t *testing.T) {
	for _, controllerWorks := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			w, wantAdded := lacking(), 1
			if controllerWorks {
				wantAdded = 0
				on(w, "Annotate", func(s *audittest.State) error { s.Wire(3); return nil })
			}
			g := start(t, w, cleanup.Enforce)
			pass(14 * time.Second)
			if w.State().Count("Annotate") != 1 || w.State().Count("AddBackend") != 0 {
				t.Errorf("before the CCM has had its time: %v", reasons(w))
			}
			pass(time.Hour)
			if diff := cmp.Diff([]event.Reason{event.BalancerFault, event.BalancerNudged, event.BalancerRepaired}, reasons(w)); diff != "" {
				t.Errorf("Events (-want +got):\n%s", diff)
			}
			if !serves(w, 3) || w.State().Count("AddBackend") != wantAdded || len(g.Status().Faults) > 0 {
				t.Errorf("controller works: %t; backends %v, status %+v", controllerWorks, w.State().Backends, g.Status())
			}
		})
	}
}

// hetznercloud/hcloud-cloud-controller-manager#505
func TestAddsNewNodesPastDeadBackendsThatAreReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(8)
		w.Edit((*audittest.State).NameMachines)
		g := start(t, w, cleanup.Enforce)
		pass(time.Hour)
		w.Edit(func(s *audittest.State) {
			for i := 1; i <= 8; i++ {
				s.DropMachine(i)
				s.DropNode(i)
				s.Join(10 + i)
			}
		})
		pass(6 * time.Hour)
		s := w.State()
		// One Warning and one sync for the outage, and one of each for the dead backends.
		told := s.Told(event.BalancerFault)
		if len(s.Backends) != 16 || len(told) != 2 || s.Count("Annotate") != 2 || len(g.Status().Faults) != 8 {
			t.Fatalf("backends %v, Events %v", s.Backends, s.Events)
		}
		if !strings.HasPrefix(told[0], "Traffic is blocked") || !strings.Contains(told[1], "is dead") || !strings.HasSuffix(told[1], "and 5 more") {
			t.Errorf("told %q", told)
		}
		if got := s.Count("Gone"); got != 16 {
			t.Errorf("%d look-ups of machines, want one for each old and each new", got)
		}
	})
}

// linode/linode-cloud-controller-manager#17
func TestFollowsTheNodesForAControllerThatNeverDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		w.Edit(func(s *audittest.State) { s.Wire(3); s.Node(3).Ready = false })
		start(t, w, cleanup.Enforce)
		for i := 4; i < 12; i++ {
			w.Edit(func(s *audittest.State) { s.Join(i) })
			pass(30 * time.Second)
			if !serves(w, i) {
				t.Fatalf("Node %d was not added: %v", i, reasons(w))
			}
		}
		pass(time.Hour)
		w.Edit(func(s *audittest.State) { s.DropBackend(3); s.Node(3).Ready = true })
		pass(30 * time.Second)
		if !serves(w, 3) {
			t.Error("the Node that returned was not added")
		}
	})
}

func TestKeepsWithinTheLimitOfAPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		w.Edit(func(s *audittest.State) { s.Join(4); s.Limit = 3 })
		start(t, w, cleanup.Enforce)
		pass(time.Hour)
		if s := w.State(); s.Count("AddBackend") != 1 || s.Count("Annotate") != 1 || !s.ToldOnce(event.BalancerFault, "limit of 3") {
			t.Errorf("Events: %v", s.Events)
		}
	})
}

func TestAFullPoolIsOneFaultHoweverManyNodesItLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(40)
		w.Edit(func(s *audittest.State) { s.Backends, s.Limit = s.Backends[:10], 10 })
		g := start(t, w, cleanup.Enforce)
		pass(time.Hour)
		faults := g.Status().Faults
		if len(faults) != 1 || !strings.Contains(faults[0].What, "and 29 more, and the limit of 10 is reached") {
			t.Errorf("%d faults: %v", len(faults), faults)
		}
	})
}

func TestALoadBalancerThatIsFullOfOtherTargetsIsFullAndNotEmpty(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		w.Edit(func(s *audittest.State) { s.Backends, s.Limit, s.Others = nil, 25, 25 })
		start(t, w, cleanup.Enforce)
		pass(time.Hour)
		s := w.State()
		if s.Count(writes...) > 0 || !s.ToldOnce(event.BalancerFault, "limit of 25") || s.ToldOnce(event.BalancerFault, "no live backend") {
			t.Errorf("%d writes, Events %v", s.Count(writes...), s.Events)
		}
	})
}

// kubernetes/cloud-provider-openstack#2058
func TestAddsNoBackendBehindAClosedPort(t *testing.T) {
	for _, opens := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			w.Edit(func(s *audittest.State) {
				s.Closed = []string{audittest.ID(3)}
				s.Before = func(s *audittest.State, method string) error {
					if method == "AddBackend" && len(s.Closed) > 0 {
						t.Error("the backend came before its port was open")
					}
					if method == "OpenPort" && !opens {
						return fault.Errorf(fault.Permanent, "refused")
					}
					return nil
				}
			})
			start(t, w, cleanup.Enforce)
			pass(time.Hour)
			if repaired := len(w.State().Told(event.BalancerRepaired)) > 0; serves(w, 3) != opens || repaired != opens {
				t.Errorf("the port opens: %t; Events %v", opens, reasons(w))
			}
		})
	}
}

func TestOpensThePortOfABackendThatIsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		w.Edit(func(s *audittest.State) { s.Closed = []string{audittest.ID(2)} })
		start(t, w, cleanup.Enforce)
		pass(30 * time.Second)
		s := w.State()
		if len(s.Closed) > 0 || s.Count("AddBackend") > 0 || !s.ToldOnce(event.BalancerFault, "port port-m2 of Node m2 lacks the Service's security group") {
			t.Errorf("closed %v, Events %v", s.Closed, s.Events)
		}
	})
}

func TestGivesUpOnAFaultThatKeepsComingBackAndSaysHowToResume(t *testing.T) {
	for name, undoEvery := range map[string]time.Duration{"at once": 7 * time.Second, "after a while": 31*time.Minute + time.Second} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			g := guard.New(config(w, cleanup.Enforce))
			stop := run(t, g)
			for began := time.Now(); time.Since(began) < 3*time.Hour; {
				pass(undoEvery)
				w.Edit(func(s *audittest.State) { s.DropBackend(3) })
			}
			s := w.State()
			if s.Count("AddBackend") != 3 || !s.ToldOnce(event.BalancerGivenUp, "`kubectl -n default annotate --overwrite service web tidyscale.io/resync=resume`") {
				t.Fatalf("%s: %d additions, Events %v", name, s.Count("AddBackend"), s.Events)
			}

			// Neither a new term nor a new Node revives it, and the new Node is served.
			stop()
			run(t, g)
			w.Edit(func(s *audittest.State) { s.Join(4) })
			pass(48 * time.Hour)
			if faults := g.Status().Faults; serves(w, 3) || !serves(w, 4) || len(faults) != 1 || !faults[0].GivenUp {
				t.Errorf("%s: faults %+v", name, faults)
			}

			w.Edit(func(s *audittest.State) { s.Services[0].Annotations[guard.ResyncAnnotation] = "resume" })
			pass(15 * time.Minute)
			if !serves(w, 3) {
				t.Errorf("%s: did not resume", name)
			}
		})
	}
}

func TestWhenAnAdditionFails(t *testing.T) {
	for err, wantGivenUp := range map[error]bool{
		fault.Errorf(fault.Permanent, "invalid"): true, errors.New("reply lost"): false,
		fault.Errorf(fault.TryLater, "busy"): false, fault.Denied("401", errors.New("bad token")): false,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			on(w, "AddBackend", func(*audittest.State) error { return err })
			g := start(t, w, cleanup.Enforce)
			pass(time.Hour)
			if got := g.Status().Faults[0].GivenUp; got != wantGivenUp || got && w.State().Count("AddBackend") != 3 {
				t.Errorf("%s: given up: %t, after %d attempts", err, got, w.State().Count("AddBackend"))
			}
		})
	}
}

func TestARuleComesBackHoweverLongTheCloudAnswered503(t *testing.T) {
	for _, trouble := range []time.Duration{20 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			w, over := wiped(), time.Now().Add(trouble)
			on(w, "AddRule", func(*audittest.State) error {
				if time.Now().Before(over) {
					return fault.Errorf(fault.OutcomeUnknown, "503")
				}
				return nil
			})
			start(t, w, cleanup.Enforce)
			pass(trouble + time.Minute)
			if s := w.State(); len(s.Rules) != 1 || len(s.Told(event.BalancerGivenUp)) > 0 {
				t.Errorf("after %v of errors: rules %v, Events %v", trouble, s.Rules, reasons(w))
			}
		})
	}
}

// frozen has load balancers of which "web" keeps each addition waiting in vain,
// as Octavia's does while it is stuck in PENDING_UPDATE.
type frozen struct {
	cleanup.Balancers
	cleanup.Firewall
}

func (f frozen) AddBackend(ctx context.Context, backend cleanup.Backend) error {
	if backend.Balancer != "web" {
		return f.Balancers.AddBackend(ctx, backend)
	}
	retry.Wait(ctx, 2*time.Minute+time.Second, nil)
	return fault.Errorf(fault.TryLater, "still busy")
}

func TestAFrozenLoadBalancerHoldsUpNoOtherRepair(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := wiped()
		w.Edit(func(s *audittest.State) { s.DropBackend(2) })
		cfg := config(w, cleanup.Enforce)
		cfg.Cloud.Balancers = frozen{cfg.Cloud.Balancers, cfg.Cloud.Balancers.(cleanup.Firewall)}
		run(t, guard.New(cfg))
		pass(time.Hour)
		w.Edit(func(s *audittest.State) {
			later := audittest.Service("later")
			later.Spec.LoadBalancerSourceRanges = []string{"198.51.100.0/24"}
			s.Services, s.Rules = append(s.Services, later), nil
		})
		pass(30 * time.Minute)
		if s := w.State(); !s.HasBackend(s.Backend("later", 1)) || len(s.Rules) != 2 {
			t.Errorf("backends %v, rules %v", s.Backends, s.Rules)
		}
	})
}

func TestAddsNothingIfItCannotAskTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		on(w, "Annotate", func(*audittest.State) error { return errors.New("forbidden") })
		start(t, w, cleanup.Enforce)
		pass(time.Hour)
		want := "A repair failed, so backend 10.0.0.3:30080 of load balancer web is missing for Node m3: annotating the Service, which needs the right to patch it: forbidden"
		if told := w.State().Told(event.BalancerFault); serves(w, 3) || told[1] != want {
			t.Errorf("told %q", told[:2])
		}
	})
}

func TestRepairsOnlyOnFreshReads(t *testing.T) {
	for latency, wantBackends := range map[time.Duration]int{10 * time.Second: 30, 90 * time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			w.Edit(func(s *audittest.State) {
				s.Latency = latency
				for i := 4; i <= 30; i++ {
					s.Join(i)
				}
			})
			stop := run(t, guard.New(config(w, cleanup.Enforce)))
			pass(time.Hour)
			stop()
			pass(latency)

			s := w.State()
			var read time.Time
			for _, call := range s.Calls {
				if call.Method == "Serving" {
					read = call.At
				} else if call.Method == "AddBackend" && call.At.Sub(read) > 2*time.Minute {
					t.Errorf("an addition came %s after its read", call.At.Sub(read))
				}
			}
			tooSlow := strings.Contains(strings.Join(s.Told(event.BalancerFault), " "), "too slow")
			if len(s.Backends) != wantBackends || tooSlow != (wantBackends == 2) || len(s.Told(event.BalancerGivenUp)) > 0 {
				t.Errorf("latency %s: %d backends, Events %v", latency, len(s.Backends), reasons(w))
			}
		})
	}
}

func rule(port int, source string) cleanup.Rule {
	return cleanup.Rule{Group: "lb-sg", Protocol: corev1.ProtocolTCP, Port: port, Source: netip.MustParsePrefix(source)}
}

// wiped returns a World whose Service admits one range, and has no rule for it.
func wiped() *audittest.World {
	w := audittest.New(2)
	w.Edit(func(s *audittest.State) {
		s.Services[0].Spec.LoadBalancerSourceRanges = []string{"203.0.113.0/24"}
		s.WantedRules = func(service *corev1.Service) []cleanup.Rule {
			return []cleanup.Rule{rule(audittest.NodePort, service.Spec.LoadBalancerSourceRanges[0])}
		}
	})
	return w
}

func sameRules(want, got []cleanup.Rule) string {
	return cmp.Diff(want, got, cmp.Comparer(func(a, b netip.Prefix) bool { return a == b }))
}

// kubernetes/cloud-provider-openstack#2699
func TestRestoresOnlyTheRulesThatTheLiveServiceAsksFor(t *testing.T) {
	tests := []struct {
		name   string
		change func(*audittest.State)
		want   []cleanup.Rule
	}{
		{"unchanged", func(*audittest.State) {}, []cleanup.Rule{rule(audittest.NodePort, "203.0.113.0/24")}},
		{"narrowed", func(s *audittest.State) { s.Services[0].Spec.LoadBalancerSourceRanges = []string{"203.0.113.0/28"} }, []cleanup.Rule{rule(audittest.NodePort, "203.0.113.0/28")}},
		{"deleted", func(s *audittest.State) { s.Services = nil }, nil},
		{"opted out", func(s *audittest.State) { s.Services[0].Annotations[liveness.ModeAnnotation] = "off" }, nil},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := wiped()
				// The change comes between the last check's reads and its repair.
				on(w, "Service", func(s *audittest.State) error {
					if s.Count("Service") == 1 {
						tt.change(s)
					}
					return nil
				})
				start(t, w, cleanup.Enforce)
				pass(time.Hour)
				if diff := sameRules(tt.want, w.State().Rules); diff != "" {
					t.Errorf("rules (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestRepairsAWipeThatFollowsEveryScaleDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := wiped()
		for i := 3; i < 9; i++ {
			w.Edit(func(s *audittest.State) { s.Join(i); s.Wire(i) })
		}
		start(t, w, cleanup.Enforce)
		pass(time.Hour)
		for i := 3; i < 9; i++ {
			w.Edit(func(s *audittest.State) { s.DropNode(i) })
			pass(100 * time.Second)
			w.Edit(func(s *audittest.State) { s.Rules = nil })
			pass(5 * time.Minute)
			if len(w.State().Rules) != 1 {
				t.Fatalf("no repair after Node %d went: %v", i, reasons(w))
			}
		}
	})
}

func TestOpensNoMoreThanTheServiceAsksForWhateverTheAdapterSays(t *testing.T) {
	udp := rule(audittest.NodePort, "203.0.113.0/24")
	udp.Protocol = corev1.ProtocolUDP
	allowed := []cleanup.Rule{rule(audittest.NodePort, "203.0.113.0/24"), rule(audittest.NodePort, "10.0.0.0/16"), rule(32000, "10.0.0.0/16")}
	refused := []cleanup.Rule{udp, rule(audittest.NodePort, "0.0.0.0/0"), rule(audittest.NodePort, "203.0.112.0/23"), rule(22, "203.0.113.0/24"), rule(0, "10.0.0.0/16"), rule(32000, "203.0.113.0/24")}
	for _, byAnnotation := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w := wiped()
			w.Edit(func(s *audittest.State) {
				s.Services[0].Spec.HealthCheckNodePort = 32000
				if byAnnotation {
					s.Services[0].Spec.LoadBalancerSourceRanges = nil
					s.Services[0].Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] = "198.51.100.0/24, 203.0.113.0/24"
				}
				s.WantedRules = func(*corev1.Service) []cleanup.Rule { return append(refused, allowed...) }
			})
			start(t, w, cleanup.Enforce)
			pass(time.Hour)
			if diff := sameRules(allowed, w.State().Rules); diff != "" {
				t.Errorf("rules (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAnOptOutCoversASharedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		w.Edit(func(s *audittest.State) {
			s.Services, s.Shares = append(s.Services, audittest.Service("api"), audittest.Service("own")), map[string]string{"api": "web"}
			s.Services[1].Annotations[liveness.ModeAnnotation] = "off"
		})
		g := start(t, w, cleanup.Enforce)
		pass(time.Hour)
		if s := w.State(); serves(w, 3) || !s.HasBackend(s.Backend("own", 3)) || g.Status().Balancers != 1 {
			t.Errorf("backends %v, status %+v", s.Backends, g.Status())
		}
	})
}
