package openstack_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func podRoute(n int) sim.Route {
	return sim.Route{Destination: netip.MustParsePrefix(fmt.Sprintf("10.100.%d.0/24", n)), Gateway: netip.MustParseAddr("10.0.0.9")}
}

// ovnRoutes gives a Neutron with OVN the pod routes from 0 on, and reads them.
func (p *project) ovnRoutes(count int) []cleanup.Route {
	p.net.DropAtomicRoutes()
	for n := range count {
		p.net.AddRoute(podRoute(n))
	}
	return must(p.Router.Tables(p.t.Context()))(p.t)[0].Routes
}

func (p *project) wantRoutes(want ...sim.Route) {
	p.t.Helper()
	if got := p.net.Routes(); fmt.Sprint(got) != fmt.Sprint(want) {
		p.t.Errorf("the routes are %v, want %v", got, want)
	}
}

// after runs act when the cloud has answered each of the next requests with
// that method to a path with that end.
func (p *project) after(times int, method, pathEnd string, act func()) {
	p.wire.Meddle(func(r *http.Request) sim.Mishap {
		if times == 0 || r.Method != method || !strings.HasSuffix(r.URL.Path, pathEnd) {
			return sim.Mishap{}
		}
		times--
		return sim.Mishap{Then: act}
	})
}

func TestARouteIsRemovedHoweverItIsSpelt(t *testing.T) {
	for _, ovn := range []bool{false, true} {
		inProject(t, func(t *testing.T, p *project) {
			// Only the atomic call takes host bits, so with OVN the route is from before a migration.
			p.neutron(http.MethodPut, "routers/"+network.RouterID+"/add_extraroutes", "router", object{"routes": []object{
				{"destination": "10.100.9.7/24", "nexthop": "10.0.0.9"}, {"destination": "10.100.9.0/24", "nexthop": "10.0.0.10"},
			}})
			if ovn {
				p.net.DropAtomicRoutes()
			}
			route := must(p.Router.Tables(t.Context()))(t)[0].Routes[0]
			if route.String() != "route 10.100.9.0/24 via 10.0.0.9" || route.Gateway.Network != network.SubnetID {
				t.Fatalf("read %+v", route)
			}
			if err := p.Router.RemoveRoute(t.Context(), route); err != nil || fmt.Sprint(p.net.Routes()) != "[{10.100.9.0/24 10.0.0.10}]" {
				t.Errorf("OVN %v: got %v, leaving %v", ovn, err, p.net.Routes())
			}
		})
	}
}

func TestWithOVNRoutesThatAreAddedMeanwhileStay(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		route, added := p.ovnRoutes(1)[0], 0
		p.after(3, http.MethodGet, network.RouterID, func() {
			added++
			p.net.AddRoute(podRoute(added))
		})
		must(0, p.Router.RemoveRoute(t.Context(), route))(t)
		p.wantRoutes(podRoute(1), podRoute(2), podRoute(3))
	})
}

func TestWithOVNARouteThatAnotherWriterBringsBackIsRemovedAgain(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		route := p.ovnRoutes(2)[0]
		p.after(1000, http.MethodPut, network.RouterID, func() { p.net.AddRoute(podRoute(0)) })
		if err := p.Router.RemoveRoute(t.Context(), route); !fault.Is(err, fault.TryLater) {
			t.Errorf("when it always comes back: got %v", err)
		}
		p.after(2, http.MethodPut, network.RouterID, func() { p.net.AddRoute(podRoute(0)) })
		must(0, p.Router.RemoveRoute(t.Context(), route))(t)
		p.wantRoutes(podRoute(1))
	})
}

func TestWithOVNAllRoutesCanGoAtOnceAndTwice(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		var removals sync.WaitGroup
		routes := p.ovnRoutes(30)
		for _, route := range append(routes, routes...) {
			removals.Go(func() {
				if err := p.Router.RemoveRoute(t.Context(), route); err != nil {
					t.Error(err)
				}
			})
		}
		removals.Wait()
		p.wantRoutes()
	})
}

func TestWithOVNARemovalCanBeWithdrawnUntilTheListIsWritten(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		route, read := p.ovnRoutes(1)[0], false
		p.after(1, http.MethodGet, network.RouterID, func() { read = true })
		ctx := precondition.Unless(t.Context(), func() (bool, error) { return read, nil })
		if err := p.Router.RemoveRoute(ctx, route); !errors.Is(err, precondition.ErrWithdrawn) {
			t.Errorf("got %v", err)
		}
		p.wantRoutes(podRoute(0))
	})
}
