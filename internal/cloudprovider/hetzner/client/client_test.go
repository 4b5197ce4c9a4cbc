package hetznerclient_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func TestARefusedCreateIsClassifiedAndNeverRepeated(t *testing.T) {
	body := func(code, message, details string) string {
		return fmt.Sprintf(`{"error":{"code":%q,"message":%q,"details":%s}}`, code, message, details)
	}
	for _, tt := range []struct {
		status int
		body   string
		want   fault.Class
		text   string
	}{
		{412, body("resource_unavailable", "sold out", "null"), fault.OutOfResources, "sold out"},
		{422, body("placement_error", "no host", "null"), fault.OutOfResources, "no host"},
		{403, body("resource_limit_exceeded", "limit", `{"limits":[{"name":"primary_ip_limit"}]}`), fault.OutOfResources, "quota primary_ip_limit"},
		{500, body("service_error", "Placement group contains already 10 servers", "null"), fault.OutOfResources, "10 servers"},
		{500, body("service_error", "oops", "null"), fault.OutcomeUnknown, "oops"},
		{504, body("timeout", "too slow", "null"), fault.OutcomeUnknown, "too slow"},
		{502, "<html>SECRET</html>", fault.OutcomeUnknown, "502"},
		{201, "{}", fault.OutcomeUnknown, "check the endpoint"},
		{307, "", fault.OutcomeUnknown, "creating server"},
		{409, body("conflict", "retry", "null"), fault.TryLater, "conflict"},
		{423, body("locked", "busy", "null"), fault.TryLater, "locked"},
		{429, body("rate_limit_exceeded", "slow down", "null"), fault.TryLater, "slow down"},
		{503, body("maintenance", "later", "null"), fault.TryLater, "later"},
		{401, body("unauthorized", "who", "null"), fault.Permanent, "check the API token"},
		{423, body("protected", "no", "null"), fault.Permanent, "lift the protection"},
		{422, body("invalid_input", "bad", `{"fields":[{"name":"image","messages":["too large"]}]}`), fault.Permanent, "image: too large"},
		{422, body("invalid_input", "bad SECRET", `{"fields":[{"name":"user_data","messages":["SECRET"]}]}`), fault.Permanent, "user data"},
	} {
		wire := sim.NewWire(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", sim.URL+"/elsewhere")
			w.WriteHeader(tt.status)
			fmt.Fprint(w, tt.body)
		}))
		err := connect(wire).Servers.Create(t.Context(), order("a"))
		if !fault.Is(err, tt.want) || !strings.Contains(err.Error(), tt.text) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%d %s: got %v (%v), want %v with %q", tt.status, tt.body, err, fault.ClassOf(err), tt.want, tt.text)
		}
		if sent := len(wire.Requests()); sent != 1 {
			t.Errorf("%d %s: sent %d requests", tt.status, tt.body, sent)
		}
	}
}

func (p *project) read(priority budget.Priority) error {
	_, err := p.client.Catalog.ReadNetwork(budget.With(p.Context(), priority), hetznersim.Network)
	return err
}

func TestLessImportantWorkYieldsFirst(t *testing.T) {
	for _, tt := range []struct {
		left                       int
		background, normal, urgent bool
	}{
		{3000, true, true, true},
		{1000, false, true, true},
		{500, false, false, true},
		{20, false, false, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newProject(t, 0)
			p.cloud.SetBudget(tt.left)
			_ = p.read(budget.Normal)
			for priority, want := range map[budget.Priority]bool{budget.Background: tt.background, budget.Normal: tt.normal, budget.Urgent: tt.urgent} {
				var err error
				cost := p.cost(func() { err = p.read(priority) })
				if want && err != nil || !want && (cost > 0 || !fault.Is(err, fault.TryLater)) {
					t.Errorf("%d left, priority %d: %d requests and %v", tt.left, priority, cost, err)
				}
			}
		})
	}
}

func TestTheReserveIsLeftToOthers(t *testing.T) {
	for priority, floor := range map[budget.Priority]int{budget.Normal: 720, budget.Urgent: 360} {
		synctest.Test(t, func(t *testing.T) {
			p := newProject(t, 0)
			p.cloud.SetBudget(floor + 50)
			for range 300 {
				if err := p.read(priority); err != nil {
					t.Fatal(err)
				}
				if left := p.cloud.Budget(); left < floor-1 {
					t.Fatalf("priority %d left %d requests, want %d", priority, left, floor)
				}
			}
		})
	}
}

func TestDeletionsTrickleOnWhileAnEmptyBudgetRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 0)
		p.cloud.SetBudget(0)
		if err := p.read(budget.Urgent); !fault.Is(err, fault.TryLater) {
			t.Fatalf("an empty budget gave %v", err)
		}
		began := time.Now()
		for range 25 {
			if err := p.read(budget.Urgent); err != nil {
				t.Fatal(err)
			}
		}
		if took, left := time.Since(began), p.cloud.Budget(); took > 2*time.Minute || left < 60 {
			t.Errorf("25 requests took %v and left %d", took, left)
		}
	})
}

func (p *project) addRoutes(n int) []sim.Route {
	for i := range n {
		p.cloud.AddRoute(sim.Route{Destination: netip.MustParsePrefix(fmt.Sprintf("10.42.%d.0/24", i)), Gateway: netip.MustParseAddr("10.0.0.9")})
	}
	return p.cloud.Routes()
}

func removeRoute(ctx context.Context, client *hetznerclient.Client, route sim.Route) error {
	network := hcloud.ActionResource{Type: hcloud.ActionResourceTypeNetwork, ID: hetznersim.NetworkID}
	return client.Perform(ctx, network, "removing a route", func() (*hcloud.Action, *hcloud.Response, error) {
		return client.API.Network.DeleteRoute(ctx, &hcloud.Network{ID: network.ID}, hcloud.NetworkDeleteRouteOpts{
			Route: hcloud.NetworkRoute{Destination: hetznerclient.IPNet(route.Destination), Gateway: route.Gateway.AsSlice()},
		})
	})
}

func TestQueuedChangesTakeTurnsAndShareTheirPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 0)
		p.wire.SetLatency(50 * time.Millisecond)
		var all sync.WaitGroup
		for _, route := range p.addRoutes(10) {
			all.Go(func() {
				if err := removeRoute(t.Context(), p.client, route); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		if left, cost := len(p.cloud.Routes()), len(p.wire.Requests()); left > 0 || cost > 13 {
			t.Errorf("%d routes are left after %d requests", left, cost)
		}
	})
}

func TestAChangeDoesNotWaitForThePollOfOneThatNeverStarts(t *testing.T) {
	absent := sim.Route{Destination: netip.MustParsePrefix("10.42.99.0/24"), Gateway: netip.MustParseAddr("10.0.0.9")}
	for name, patience := range map[string]time.Duration{"refused": time.Hour, "called off in the queue": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newProject(t, 0)
				p.wire.SetLatency(time.Second)
				routes := p.addRoutes(2)
				// Polls are shared only once the client knows how long the command takes.
				if err := removeRoute(t.Context(), p.client, routes[0]); err != nil {
					t.Fatal(err)
				}
				var behind sync.WaitGroup
				behind.Go(func() {
					time.Sleep(time.Millisecond)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					if removeRoute(ctx, p.client, absent) == nil {
						t.Error("a route that doesn't exist was removed")
					}
				})
				began := time.Now()
				err := removeRoute(t.Context(), p.client, routes[1])
				if took := time.Since(began); err != nil || took > 10*time.Second {
					t.Errorf("got %v after %v", err, took)
				}
				behind.Wait()
			})
		})
	}
}

func TestAChangeOutlastsANeighbourAndAFailedPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 0)
		routes := p.addRoutes(2)
		go removeRoute(t.Context(), connect(sim.NewTestWire(t, p.cloud)), routes[0]) //nolint:errcheck // The end state shows it.
		synctest.Wait()
		p.once("/actions?", sim.Mishap{Status: http.StatusBadGateway})
		if err := removeRoute(t.Context(), p.client, routes[1]); err != nil || len(p.cloud.Routes()) > 0 {
			t.Errorf("got %v, and routes %v", err, p.cloud.Routes())
		}
	})
}

func TestAFailedActionIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 0)
		p.cloud.FailActions("delete_route", "action_failed")
		if err := removeRoute(t.Context(), p.client, p.addRoutes(1)[0]); !fault.Is(err, fault.TryLater) || fault.Code(err) != "action_failed" {
			t.Errorf("got %v", err)
		}
	})
}

func TestAChangeCanBeWithdrawnWhileItWaitsForTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 0)
		route := p.addRoutes(1)[0]
		p.cloud.SetBudget(720)
		_ = p.read(budget.Normal)
		start := time.Now()
		ctx := precondition.Unless(t.Context(), func() (bool, error) { return time.Since(start) > time.Second, nil })
		var err error
		if cost := p.cost(func() { err = removeRoute(ctx, p.client, route) }); cost > 0 || !errors.Is(err, precondition.ErrWithdrawn) {
			t.Errorf("%d requests, and %v", cost, err)
		}
	})
}
