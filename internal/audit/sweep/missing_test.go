package sweep_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/audittest"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/event"
)

func TestWhichRoutesAreReportedMissing(t *testing.T) {
	noRoutes := func(s *audittest.State) { s.Tables[0].Routes = nil }
	tests := []struct {
		name      string
		change    func(*audittest.State)
		configure func(*sweep.Config)
		want      []string
	}{
		{name: "a Ready Node's", want: []string{"m4"}},
		{name: "with no pod range configured", configure: func(c *sweep.Config) { c.PodCIDRs = nil }, want: []string{"m4"}},
		{name: "when its range leads to another Node", change: func(s *audittest.State) { s.AddRoutes(route("10.42.4.0/24", audittest.Address(1))) }, want: []string{"m4"}},
		{name: "a Node that is not Ready", change: func(s *audittest.State) { s.Node(4).Ready = false }},
		{name: "a Node that is being scaled down", change: func(s *audittest.State) { s.Node(4).Condemned = true }},
		{name: "a range of an IP family that the table lacks", change: func(s *audittest.State) {
			s.Node(4).PodCIDRs = []netip.Prefix{netip.MustParsePrefix("fd00:42:4::/64")}
		}},
		{name: "one that arrives between the two reads", change: func(s *audittest.State) {
			s.Before = func(s *audittest.State, method string) error {
				if method == "Tables" && s.Count("Tables") == 2 {
					s.Wire(4)
				}
				return nil
			}
		}},
		{name: "an overlay network", change: noRoutes},
		{name: "all of them, under a route controller", change: func(s *audittest.State) { noRoutes(s); s.Node(1).Routed = true }, want: []string{"m1", "m2", "m3", "m4"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := audittest.New(3)
				w.Edit(func(s *audittest.State) { s.Join(4) })
				if tt.change != nil {
					w.Edit(tt.change)
				}
				cfg := config(w)
				if tt.configure != nil {
					tt.configure(&cfg)
				}
				var got []string
				for _, m := range enforce(t, cfg).MissingRoutes {
					got = append(got, m.Node)
				}
				if told := w.State().Told(event.RouteMissing); !slices.Equal(got, tt.want) || len(told) != min(len(tt.want), 1) {
					t.Errorf("missing %v, told %q; want %v", got, told, tt.want)
				}
			})
		})
	}
}

// A network plug-in that hands out its own ranges leaves those of the Nodes unused.
func TestLeavesRoutesThroughNodesWhereNoneFollowsANodesRange(t *testing.T) {
	for _, routeControllerRuns := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			w, block := audittest.New(3), route("10.42.200.64/26", audittest.Address(2))
			w.Edit(func(s *audittest.State) {
				s.Tables[0].Routes, s.Node(1).Routed = []cleanup.Route{block}, routeControllerRuns
			})
			enforce(t, config(w))
			if w.State().HasRoute(block) == routeControllerRuns {
				t.Errorf("a route controller runs: %t; routes %v", routeControllerRuns, w.State().Tables[0].Routes)
			}
		})
	}
}

func TestANewNodeBringsThePassForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := audittest.New(3)
		sweeper := sweep.New(config(w))
		go sweeper.Run(t.Context())
		time.Sleep(20 * time.Minute)
		w.Edit(func(s *audittest.State) { s.Join(4) })
		time.Sleep(2*time.Minute + 2*time.Second)
		if !w.State().ToldOnce(event.RouteMissing, "the pods of Node m4 (10.42.4.0/24)") {
			t.Fatalf("Events: %v", w.State().Events)
		}
		w.Edit(func(s *audittest.State) { s.Wire(4) })
		time.Sleep(5 * time.Minute)
		if missing := sweeper.Status().Last.MissingRoutes; len(missing) > 0 {
			t.Errorf("still missing: %v", missing)
		}
		reads := w.State().Count("Tables")
		time.Sleep(55 * time.Minute)
		if w.State().Count("Tables") != reads {
			t.Error("the sweep is not back at its interval")
		}
	})
}

func TestNamesAServiceWhoseLoadBalancerItCannotFind(t *testing.T) {
	for problem, want := range map[string]string{"": "this account has no load balancer for it", "two match": "two match"} {
		_, report := sweepAfter(t, func(s *audittest.State) { s.Unserved = map[string]string{"web": problem} }, nil, nil)
		if !strings.Contains(strings.Join(report.Notes, " "), "Service default/web are not swept: "+want) {
			t.Errorf("notes: %q", report.Notes)
		}
	}
}
