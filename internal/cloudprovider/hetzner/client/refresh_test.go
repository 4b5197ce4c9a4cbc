package hetznerclient_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// follow asks for the servers once a minute.
func (p *project) follow(minutes int) {
	for range minutes {
		time.Sleep(time.Minute)
		p.all()
	}
}

func TestAnIdleHourCostsTheSameWhenListsHaveNoTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 500)
		p.cloud.OmitTotals()
		p.all()
		if cost := p.cost(func() { p.follow(60) }); cost > 72 {
			t.Errorf("an idle hour took %d requests", cost)
		}
		p.cloud.Destroy(p.cloud.Servers()[0].ID)
		p.cloud.AddServer(hetznersim.Spec{})
		p.follow(1)
		p.wantInStep()
	})
}

func TestADeletionBetweenPagesWithNoTotalHidesNoServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 130)
		p.cloud.OmitTotals()
		servers := p.cloud.Servers()
		p.once("/servers?page=1", sim.Mishap{Then: func() { p.cloud.Destroy(servers[129].ID) }})
		p.wantInStep()
	})
}

func TestTheCountShowsWhatTheLogLeavesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 300)
		// The log comes from another project, in which nothing happens.
		silent := hetznersim.New(0)
		p.client = connect(sim.NewTestWire(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/servers/actions" {
				silent.ServeHTTP(w, r)
				return
			}
			p.cloud.ServeHTTP(w, r)
		})))
		p.all()
		p.cloud.Destroy(p.cloud.Servers()[0].ID)
		p.follow(5)
		p.wantInStep()
	})
}

func TestOneFailedReadOfTheLogCostsNoFullList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 300)
		p.all()
		p.once("/servers/actions", sim.Mishap{Status: http.StatusServiceUnavailable})
		if cost := p.cost(func() { p.follow(2) }); cost != 3 {
			t.Errorf("two minutes took %d requests", cost)
		}
	})
}

func TestAServerIsInTheGroupThatItsLabelNowNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 3)
		p.all()
		servers := p.cloud.Servers()
		p.cloud.SetLabels(servers[0].ID, map[string]string{hetznerclient.GroupLabel: "other"})
		p.cloud.Destroy(servers[1].ID)
		time.Sleep(time.Minute)
		for group, want := range map[string]sim.Server{"other": servers[0], "pool": servers[2]} {
			if got, err := p.client.Servers.Group(t.Context(), group); len(got) != 1 || got[0].Name != want.Name {
				t.Errorf("group %s has %v, %v", group, got, err)
			}
		}
	})
}

func TestALargeScaleUpShowsEachFailureAndNoEarlySuccess(t *testing.T) {
	for _, failing := range []int{0, 1, 55} {
		synctest.Test(t, func(t *testing.T) {
			const size = 60
			p := newProject(t, 0)
			p.all()
			p.cloud.SetDuration("start_server", 30*time.Second)
			codes := make([]string, failing)
			for i := range codes {
				codes[i] = "resource_unavailable"
			}
			p.cloud.FailActions("create_server", codes...)
			for i := range size {
				if err := p.client.Servers.Create(t.Context(), order(fmt.Sprint("new-", i))); err != nil {
					t.Fatal(err)
				}
			}
			expect := func(wantFailed, wantBuilding int) {
				t.Helper()
				failed := p.client.Servers.Known(func(s hetznerclient.Server) bool { return s.Failure != nil })
				building := p.client.Servers.Known(func(s hetznerclient.Server) bool { return s.Failure == nil && s.Work == hetznerclient.Building })
				if len(failed) != wantFailed || len(building) != wantBuilding {
					t.Errorf("%d have failed and %d are being made, want %d and %d", len(failed), len(building), wantFailed, wantBuilding)
				}
			}
			for second := 1; second <= 50; second++ {
				time.Sleep(time.Second)
				p.all()
				if second == 10 {
					expect(failing, size-failing)
				}
			}
			expect(failing, 0)
		})
	}
}
