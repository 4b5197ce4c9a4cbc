package guard_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

var writes = []string{"Annotate", "AddBackend", "AddRule", "OpenPort", "RemoveBackend", "RemoveRoute"}

func config(w *audittest.World, mode cleanup.Mode) guard.Config {
	return guard.Config{Cloud: w.Cloud(), Cluster: w, Settings: guard.Settings{Mode: mode}, Events: w.Record}
}

// run guards until stop is called or the test ends.
func run(t *testing.T, g *guard.Guard) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	go g.Run(ctx)
	return func() { cancel(); synctest.Wait() }
}

func start(t *testing.T, w *audittest.World, mode cleanup.Mode) *guard.Guard {
	g := guard.New(config(w, mode))
	run(t, g)
	return g
}

func pass(d time.Duration) { time.Sleep(d); synctest.Wait() }

// lacking returns three members, of which the third has no backend.
func lacking() *audittest.World {
	w := audittest.New(3)
	w.Edit(func(s *audittest.State) { s.DropBackend(3) })
	return w
}

func serves(w *audittest.World, i int) bool { s := w.State(); return s.HasBackend(s.Backend("web", i)) }

// on has f run just before each call of a method.
func on(w *audittest.World, method string, f func(*audittest.State) error) {
	w.Edit(func(s *audittest.State) {
		s.Before = func(s *audittest.State, called string) error {
			if called != method {
				return nil
			}
			return f(s)
		}
	})
}

func TestAsksTheCloudNothingWithoutAServiceToGuard(t *testing.T) {
	for name, change := range map[string]func(*audittest.State){
		"none":          func(s *audittest.State) { s.Services = nil },
		"another class": func(s *audittest.State) { s.Services[0].Spec.LoadBalancerClass = new("metallb") },
		"being deleted": func(s *audittest.State) { s.Services[0].DeletionTimestamp = new(metav1.Now()) },
		"opted out":     func(s *audittest.State) { s.Services[0].Annotations[liveness.ModeAnnotation] = "off" },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			w.Edit(change)
			start(t, w, cleanup.Enforce)
			pass(time.Hour)
			if s := w.State(); slices.ContainsFunc(s.Calls, func(c audittest.Call) bool { return c.Cloud }) || s.Count("Services") == 0 || len(s.Events) > 0 {
				t.Errorf("%s: the cloud was asked, or Kubernetes never; Events %v", name, s.Events)
			}
		})
	}
}

func TestIsOffWithoutKubernetesOrLoadBalancers(t *testing.T) {
	w := lacking()
	noCluster, noBalancers := config(w, cleanup.Enforce), config(w, cleanup.Enforce)
	noCluster.Cluster, noBalancers.Cloud.Balancers = nil, nil
	for _, cfg := range []guard.Config{config(w, cleanup.Off), noCluster, noBalancers} {
		g := guard.New(cfg)
		g.Run(t.Context())
		if g.Status().Mode != cleanup.Off || len(w.State().Calls) > 0 {
			t.Errorf("status %+v, calls %v", g.Status(), w.State().Calls)
		}
	}
}

func TestReportsOnceAndChangesNothing(t *testing.T) {
	for _, tt := range []struct {
		mode               cleanup.Mode
		annotation, advice string
	}{
		{"", "enforce", "add `guard: {mode: enforce}` to its configuration"},
		{cleanup.Enforce, "report", "remove the annotation tidyscale.io/guard"},
		{cleanup.Enforce, "false", "remove the annotation tidyscale.io/guard"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := audittest.New(1)
			w.Edit(func(s *audittest.State) {
				s.Services[0].Annotations[liveness.ModeAnnotation] = tt.annotation
				s.DropBackend(1)
				s.Wire(9)
			})
			g, began := start(t, w, tt.mode), time.Now()
			pass(9 * time.Second)
			if len(w.State().Events) > 0 || len(g.Status().Faults) > 0 {
				t.Errorf("%+v: a fault counted at first sight", tt)
			}
			pass(3 * time.Hour)
			want := []guard.Fault{
				{Namespace: "default", Service: "web", Since: began, Kind: guard.DeadBackend, What: "backend 10.0.0.9:30080 of load balancer web is dead (nothing in the cloud has 10.0.0.9, and no Node)"},
				{Namespace: "default", Service: "web", Since: began, Kind: guard.EmptyPool, What: "pool web of load balancer web has no live backend"},
				{Namespace: "default", Service: "web", Since: began, Kind: guard.MissingBackend, What: "backend 10.0.0.1:30080 of load balancer web is missing for Node m1"},
			}
			if diff := cmp.Diff(want, g.Status().Faults); diff != "" {
				t.Errorf("%+v: faults (-want +got):\n%s", tt, diff)
			}
			// The outage is reported first, and the dead backend after the CCM's minute.
			s := w.State()
			if len(s.Events) != 2 || s.Events[0].Object.Name != "web" || !s.Events[0].Warning || s.Count(writes...) > 0 {
				t.Fatalf("%+v: %d writes, Events %v", tt, s.Count(writes...), s.Events)
			}
			if !strings.Contains(s.Events[0].Message, tt.advice) {
				t.Errorf("%q lacks %q", s.Events[0].Message, tt.advice)
			}
		})
	}
}

func TestLeavesAPassingFaultToTheController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := lacking()
		start(t, w, cleanup.Enforce)
		pass(9 * time.Second)
		w.Edit(func(s *audittest.State) { s.Wire(3) })
		pass(time.Hour)
		if w.State().Count(writes...) > 0 || len(w.State().Events) > 0 {
			t.Errorf("Events: %v", w.State().Events)
		}
	})
}

func TestAddsNoBackendForANodeThatShouldHaveNone(t *testing.T) {
	changes := map[string]func(*audittest.State){
		"condemned":   func(s *audittest.State) { s.Node(3).Condemned = true },
		"terminating": func(s *audittest.State) { s.Node(3).Terminating = true },
		"excluded": func(s *audittest.State) {
			s.Node(3).Labels = machine.PackLabels(map[string]string{corev1.LabelNodeExcludeBalancers: ""})
		},
		"Node deleted":    func(s *audittest.State) { s.DropNode(3) },
		"machine deleted": func(s *audittest.State) { s.DropMachine(3) },
		"departing":       func(s *audittest.State) { s.Aliases = []machine.Address{{}} },
	}
	for name, change := range changes {
		// The change comes before the first check, or after the last one's reads.
		for method, wantNudges := range map[string]int{"Services": 0, "Gone": 1} {
			synctest.Test(t, func(t *testing.T) {
				w := lacking()
				on(w, method, func(s *audittest.State) error { change(s); return nil })
				cfg := config(w, cleanup.Enforce)
				cfg.Departing = func(id string) bool { return id == audittest.ID(3) && len(w.State().Aliases) > 0 }
				run(t, guard.New(cfg))
				pass(time.Hour)
				if serves(w, 3) || w.State().Count("Annotate") != wantNudges {
					t.Errorf("%s at %s: Events %v", name, method, w.State().Events)
				}
			})
		}
	}
}

// kube-hetzner/terraform-hcloud-kube-hetzner#667
func TestWantsTheNodesThatTheServiceControllerWants(t *testing.T) {
	label := func(value string) func(*machine.Node) {
		return func(n *machine.Node) {
			n.Labels = machine.PackLabels(map[string]string{corev1.LabelNodeExcludeBalancers: value})
		}
	}
	tests := map[string]struct {
		change func(*machine.Node)
		wanted bool
	}{
		"not Ready":           {func(n *machine.Node) { n.Ready = false }, true},
		"excluded: false":     {label("false"), true},
		"excluded: 0":         {label("0"), true},
		"excluded: true":      {label("true"), false},
		"excluded: no value":  {label(""), false},
		"excluded: not known": {label("no"), false},
	}
	for name, tt := range tests {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			w.Edit(func(s *audittest.State) { tt.change(s.Node(3)) })
			start(t, w, cleanup.Enforce)
			pass(time.Minute)
			if serves(w, 3) != tt.wanted {
				t.Errorf("%s: served %t", name, serves(w, 3))
			}
		})
	}
}

func TestReportsAServiceWhoseLoadBalancerCannotBeFound(t *testing.T) {
	tests := map[string]struct {
		problem   string
		pending   bool
		elsewhere bool
		want      string
	}{
		"none":               {want: "no load balancer of this account is its own. If something other than this cloud serves the Service, run `kubectl -n default annotate --overwrite service web tidyscale.io/guard=off`"},
		"several":            {problem: "two load balancers have its label", want: "two load balancers have its label"},
		"not yet made":       {pending: true},
		"in another account": {elsewhere: true},
	}
	for name, tt := range tests {
		synctest.Test(t, func(t *testing.T) {
			w := audittest.New(1)
			w.Edit(func(s *audittest.State) {
				s.Unserved = map[string]string{"web": tt.problem}
				if tt.pending {
					s.Services[0].Status = corev1.ServiceStatus{}
				}
			})
			cfg := config(w, cleanup.Enforce)
			cfg.FoundElsewhere = func(types.UID) bool { return tt.elsewhere }
			g := guard.New(cfg)
			run(t, g)
			pass(time.Hour)
			s := w.State()
			if s.ToldOnce(event.BalancerFault, tt.want) != (tt.want != "") || s.Count(writes...) > 0 || g.Status().Balancers != 0 {
				t.Errorf("%s: %d writes, Events %v", name, s.Count(writes...), s.Events)
			}
		})
	}
}

func TestAFailedReadRepairsNothing(t *testing.T) {
	for _, method := range []string{"Services", "CurrentNodes", "List", "Serving", "Holders", "Service", "Gone", "Nodes"} {
		synctest.Test(t, func(t *testing.T) {
			w := lacking()
			w.Edit(func(s *audittest.State) { s.Wire(9) })
			on(w, method, func(*audittest.State) error { return errors.New("broken") })
			start(t, w, cleanup.Enforce)
			pass(time.Hour)
			told := slices.ContainsFunc(w.State().Events, func(e event.Event) bool { return e.Warning && strings.Contains(e.Message, "broken") })
			// Only an addition rests on that one.
			nudged := w.State().Count("Annotate") > 0 && method != "Gone"
			if serves(w, 3) || nudged || !told {
				t.Errorf("%s fails: Events %v", method, w.State().Events)
			}
			w.Edit(func(s *audittest.State) { s.Before = nil })
			pass(15 * time.Minute)
			if !serves(w, 3) {
				t.Errorf("%s works again, and there is no repair", method)
			}
		})
	}
}

func TestValidate(t *testing.T) {
	for _, good := range []guard.Settings{{}, {Interval: 30 * time.Second}} {
		if err := good.Validate(); err != nil {
			t.Errorf("%+v: %v", good, err)
		}
	}
	for _, tt := range []struct {
		key string
		bad guard.Settings
	}{
		{"mode", guard.Settings{Mode: "on"}},
		{"interval", guard.Settings{Interval: -1}},
		{"alertInterval", guard.Settings{AlertInterval: -1}},
		{"alertInterval", guard.Settings{AlertInterval: time.Hour}},
		{"alertFor", guard.Settings{AlertFor: time.Minute}},
		{"maxRepairs", guard.Settings{MaxRepairs: -1}},
	} {
		if err := tt.bad.Validate(); err == nil || !strings.HasPrefix(err.Error(), tt.key+": ") {
			t.Errorf("%+v: error %v, want one about %s", tt.bad, err, tt.key)
		}
	}
}
