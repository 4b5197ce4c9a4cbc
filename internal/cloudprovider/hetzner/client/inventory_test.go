package hetznerclient_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"pgregory.net/rapid"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func TestOutsideChangesShowWithinAMinuteWithoutAFullList(t *testing.T) {
	for _, tt := range []struct {
		name           string
		add, destroy   int
		mostOfRequests int
	}{
		{"nothing", 0, 0, 1},
		{"one made", 1, 0, 2},
		{"one deleted", 0, 1, 1},
		{"as many made as deleted", 3, 3, 2},
		{"more made than fit a page", 60, 10, 4},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newProject(t, 500)
				p.all()
				for _, s := range p.cloud.Servers()[:tt.destroy] {
					p.cloud.Destroy(s.ID)
				}
				for range tt.add {
					p.cloud.AddServer(hetznersim.Spec{Group: "pool"})
				}
				time.Sleep(time.Minute)
				if cost := p.cost(p.wantInStep); cost > tt.mostOfRequests {
					t.Errorf("it took %d requests, want at most %d", cost, tt.mostOfRequests)
				}
			})
		})
	}
}

func TestAChangeOfLabelsShowsWhenItsPageHasItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 500)
		p.all()
		servers := p.cloud.Servers()
		p.cloud.PowerOff(servers[0].ID)
		p.cloud.SetLabels(servers[1].ID, nil)
		pass := func(minutes int) []hetznerclient.Server {
			for range minutes {
				time.Sleep(time.Minute)
				p.all()
			}
			return p.all()
		}
		if got := pass(1)[0].Status; got != hcloud.ServerStatusOff {
			t.Errorf("after a minute the stopped server is %s", got)
		}
		if got := pass(49)[1].Labels; len(got) > 0 {
			t.Errorf("after ten pages the server still has the labels %v", got)
		}
	})
}

func TestADeletionBetweenPagesHidesNoServer(t *testing.T) {
	for name, known := range map[string]bool{"in the first list": false, "in a later list": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newProject(t, 80)
				if known {
					p.all()
					time.Sleep(time.Minute)
				}
				servers := p.cloud.Servers()
				p.once("/servers?page=1", sim.Mishap{Then: func() { p.cloud.Destroy(servers[79].ID) }})
				p.all()
				if _, ok := p.client.Servers.Named(servers[29].Name); !ok {
					t.Error("the server that slid from the second page to the first is missing")
				}
				time.Sleep(time.Minute)
				p.wantInStep()
			})
		})
	}
}

func TestAFullListStandsInForALogThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 200)
		p.wire.Meddle(func(r *http.Request) (mishap sim.Mishap) {
			if strings.HasPrefix(r.URL.Path, "/servers/actions") {
				mishap.Status = http.StatusGone
			}
			return mishap
		})
		p.all()
		p.cloud.Destroy(p.cloud.Servers()[0].ID)
		time.Sleep(time.Minute)
		p.wantInStep()
	})
}

func TestAnOutageIsAnErrorAndCostsOneRequestForAllCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 3)
		p.all()
		time.Sleep(time.Minute)
		p.wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusNotFound} })
		cost := p.cost(func() {
			for range 10 {
				if servers, err := p.client.Servers.All(t.Context(), everything); !fault.Is(err, fault.TryLater) || servers != nil {
					t.Fatalf("got %d servers and %v", len(servers), err)
				}
			}
		})
		if cost != 1 {
			t.Errorf("ten callers made %d requests", cost)
		}
		if gone, err := p.client.Servers.Gone(t.Context(), id(p.cloud.Servers()[0])); gone || err == nil {
			t.Errorf("a proxy's 404 gives gone = %v, %v", gone, err)
		}
		p.wire.Meddle(nil)
		time.Sleep(5 * time.Second)
		p.wantInStep()
	})
}

func TestALowBudgetServesWhatIsKnownAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 3)
		p.cloud.SetBudget(100)
		_ = p.read(budget.Normal)
		if servers, err := p.client.Servers.All(budget.With(t.Context(), budget.Background), everything); err == nil || errors.Is(err, hetznerclient.ErrBehind) {
			t.Fatalf("with nothing known yet, a sweep got %d servers and %v", len(servers), err)
		}
		time.Sleep(time.Hour)
		p.all()
		p.cloud.SetBudget(100)
		time.Sleep(time.Minute)
		p.all()
		time.Sleep(time.Minute)
		if servers, err := p.client.Servers.All(t.Context(), everything); len(servers) != 3 || !errors.Is(err, hetznerclient.ErrBehind) {
			t.Errorf("got %d servers and %v", len(servers), err)
		}
	})
}

// No deletion goes on until the groups have been seen.
func TestAStartOnALowBudgetStillListsTheServers(t *testing.T) {
	for _, left := range []int{500, 100} {
		synctest.Test(t, func(t *testing.T) {
			p := newProject(t, 120)
			p.cloud.SetBudget(left)
			p.wantInStep()
		})
	}
}

func TestASlowListDoesNotUndoADeletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 2)
		victim := p.all()[0]
		time.Sleep(time.Minute)
		p.once("/servers?page=1", sim.Mishap{Then: func() {
			if err := p.client.Servers.Delete(t.Context(), victim); err != nil {
				t.Error(err)
			}
			time.Sleep(5 * time.Second)
			if gone, err := p.client.Servers.Gone(t.Context(), victim.ID); !gone {
				t.Errorf("gone = false, %v", err)
			}
		}})
		p.wantInStep()
	})
}

// The read before a deletion is what spares a server whose label was taken off.
func TestAReadIsFreshAlthoughItsRecordIsDistrustedMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 1)
		p.all()
		server := p.cloud.Servers()[0]
		p.cloud.SetLabels(server.ID, nil)
		p.once("/servers/"+server.ID, sim.Mishap{Then: func() {
			// Cleanup distrusts the record, and its own read gets no answer.
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			_ = p.client.Servers.Renew(ctx, []int64{id(server)})
			p.cloud.PowerOff(server.ID)
		}})
		if got, exists, err := p.client.Servers.Read(t.Context(), id(server)); !exists || len(got.Labels) > 0 {
			t.Errorf("got the labels %v, exists = %v, %v", got.Labels, exists, err)
		}
		if got := p.all()[0].Status; got != hcloud.ServerStatusOff {
			t.Errorf("the distrusted record was not read again: the server is %s", got)
		}
	})
}

func TestASlowReadDoesNotUndoALaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProject(t, 1)
		server := p.cloud.Servers()[0]
		p.once("/servers/"+server.ID, sim.Mishap{Then: func() {
			p.cloud.SetLabels(server.ID, nil)
			p.all()
		}})
		if got, exists, err := p.client.Servers.Read(t.Context(), id(server)); !exists || len(got.Labels) > 0 {
			t.Errorf("got the labels %v, exists = %v, %v", got.Labels, exists, err)
		}
	})
}

func TestTheInventoryFollowsAnyMixOfChanges(t *testing.T) {
	seeds := rapid.SliceOfN(rapid.IntRange(0, 1<<20), 10, 40)
	for example := range 12 {
		synctest.Test(t, func(t *testing.T) {
			p := newProject(t, 85+5*example)
			p.all()
			for i, seed := range seeds.Example(example) {
				servers := p.cloud.Servers()
				some := servers[seed/7%len(servers)]
				switch seed % 7 {
				case 0:
					p.cloud.AddServer(hetznersim.Spec{})
				case 1:
					p.cloud.Destroy(some.ID)
				case 2:
					_ = p.client.Servers.Delete(t.Context(), hetznerclient.Server{ID: id(some)})
				case 3:
					p.once("/", sim.Mishap{Delivered: seed%2 == 0, Reset: true})
				case 4:
					_ = p.client.Servers.Create(t.Context(), order("new-"+hetznerclient.FormatID(int64(i))))
				default:
					time.Sleep(time.Duration(seed%70) * time.Second)
					_, _ = p.client.Servers.All(t.Context(), everything)
				}
			}
			p.wire.Meddle(nil)
			time.Sleep(time.Minute)
			p.all()
			time.Sleep(time.Minute)
			p.wantInStep()
		})
	}
}

func order(name string) hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{Name: name, ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: hetznersim.Image}}
}

func TestOnlyCloudServersHaveAMachineID(t *testing.T) {
	for providerID, want := range map[string]string{
		"hcloud://42": "42", "hcloud://042": "42",
		"hcloud://bm-42": "", "hrobot://42": "", "hcloud://": "", "hcloud://0": "", "hcloud://-1": "", "hcloud://+1": "",
		"hcloud://42/x": "", "42": "", "hcloud://99999999999999999999": "",
	} {
		if got, ok := hetznerclient.Naming.Parse(providerID); got != want || ok != (want != "") {
			t.Errorf("Parse(%q) = %q, %v; want %q", providerID, got, ok, want)
		}
	}
}
