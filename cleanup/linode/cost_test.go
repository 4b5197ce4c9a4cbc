package linode_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// byHand is a NodeBalancer of no Service, which has every node too.
const byHand = "by-hand"

// largeAccount is a cluster of three nodes among other clusters' NodeBalancers.
type largeAccount struct {
	*rig.Rig
	world  *linodesim.World
	victim sim.Server
}

// newLargeAccount puts the others in a VPC, unless that is zero.
func newLargeAccount(t *testing.T, options linodesim.Options, others, vpc int) *largeAccount {
	world := linodesim.NewWorldWith(sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 9, Size: 3}}}, options)
	for i := range others {
		name := fmt.Sprint("other-", i)
		world.AddBalancer(linodesim.Balancer{Service: name, VPC: vpc, Ports: twoPorts})
		world.Attach(name, netip.MustParseAddr(map[bool]string{true: "10.0.9.9", false: "192.168.200.9"}[vpc != 0]), "stranger")
	}
	r := rig.Prepare(t, rig.Options{World: world, Sweep: sweep.Settings{Mode: cleanup.Off}})
	return &largeAccount{Rig: r, world: world, victim: world.Servers()[1]}
}

func (a *largeAccount) addByHand(vpc int) {
	a.world.AddBalancer(linodesim.Balancer{Service: byHand, VPC: vpc})
	for _, server := range a.world.Servers() {
		a.world.Attach(byHand, server.IP, server.Name)
	}
}

// balancerRequests counts those about NodeBalancers, the guard's among them.
func (a *largeAccount) balancerRequests() int {
	return len(slices.DeleteFunc(a.Wire.Requests(), func(r sim.Request) bool {
		return !strings.Contains(r.Path, "/nodebalancers") && !strings.Contains(r.Path, "/subnets")
	}))
}

func (a *largeAccount) start() {
	a.Start()
	time.Sleep(5 * time.Minute)
}

// departures are the ways for a node to go. Each returns when all steps are done.
var departures = map[string]func(*testing.T, *largeAccount){
	"deleted": func(t *testing.T, a *largeAccount) {
		began := time.Now()
		a.Delete("a", a.victim)
		a.Until("the backend to go", func() bool { return !isBackend(a.world, a.victim) })
		if took := time.Since(began); took > 5*time.Second || len(a.world.Servers()) != 3 {
			t.Errorf("the backend went after %v, with %d machines left", took, len(a.world.Servers()))
		}
		a.SettleFully()
	},
	"put back across a restart": func(_ *testing.T, a *largeAccount) {
		a.Delete("a", a.victim)
		a.Settle()
		a.Stop()
		a.world.AddBackend(a.victim)
		a.Start()
		time.Sleep(10 * time.Minute)
	},
	"destroyed by another tool": func(_ *testing.T, a *largeAccount) {
		a.world.Destroy(a.victim.ID)
		time.Sleep(10 * time.Minute)
	},
}

func TestADepartureCostsTheSameHoweverManyNodeBalancersTheAccountHas(t *testing.T) {
	for name, c := range map[string]struct {
		options linodesim.Options
		// othersVPC has the other clusters' NodeBalancers.
		othersVPC int
		// needsServices is set where only a Service shows which are the cluster's.
		needsServices bool
	}{
		"private":                      {},
		"vpc":                          {options: linodesim.Options{Reach: linodesim.ByVPC}, othersVPC: 72},
		"vpc, unlisted":                {options: linodesim.Options{Reach: linodesim.ByVPC, ListsOnlyPrivate: true}, othersVPC: 72},
		"one subnet for all":           {options: linodesim.Options{Reach: linodesim.ByVPC}, othersVPC: linodesim.VPC},
		"one subnet for all, unlisted": {options: linodesim.Options{Reach: linodesim.ByVPC, ListsOnlyPrivate: true}, othersVPC: linodesim.VPC, needsServices: true},
		"ipv6, unlisted":               {options: linodesim.Options{Reach: linodesim.ByIPv6, ListsOnlyPrivate: true}, needsServices: true},
	} {
		for way, depart := range departures {
			t.Run(name+"/"+way, func(t *testing.T) {
				var costs []int
				for _, others := range []int{70, 130, 200} {
					synctest.Test(t, func(t *testing.T) {
						a := newLargeAccount(t, c.options, others, c.othersVPC)
						if !c.needsServices {
							a.Guard = guard.Settings{Mode: cleanup.Off}
							a.addByHand(map[linodesim.Reach]int{linodesim.ByVPC: linodesim.VPC}[c.options.Reach])
						}
						a.start()
						depart(t, a)
						if isBackend(a.world, a.victim) || len(a.world.Backends()) != 2 {
							t.Errorf("the Service's backends are %v", a.world.Backends())
						}
						if !c.needsServices {
							equal(t, len(a.world.Nodes(byHand)), 2)
						}
						if slices.ContainsFunc(a.Wire.Requests(), a.readsAnother) {
							t.Error("another cluster's NodeBalancer was read")
						}
						costs = append(costs, a.balancerRequests())
					})
				}
				t.Logf("requests about NodeBalancers: %v", costs)
				if c.needsServices {
					return // The guard's checks are in the count.
				}
				if most := slices.Max(costs); most > 35 || most != slices.Min(costs) {
					t.Error("want the same few in each account")
				}
			})
		}
	}
}

// readsAnother reports whether a request is about a NodeBalancer that is not the cluster's.
func (a *largeAccount) readsAnother(r sim.Request) bool {
	var id int
	if _, err := fmt.Sscanf(r.Path, "/v4/nodebalancers/%d/", &id); err != nil {
		return false
	}
	return strings.HasPrefix(a.world.ServiceOf(id), "other-")
}

func TestWithNoCluesEveryNodeBalancerThatMayHaveAVPCBackendIsRead(t *testing.T) {
	for name, denied := range map[string][]string{"one subnet for all": nil, "subnets can't be read": {"vpc"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a := newLargeAccount(t, linodesim.Options{Reach: linodesim.ByVPC, ListsOnlyPrivate: true}, 20, linodesim.VPC)
				a.world.Deny(denied...)
				a.NoKubernetes = true
				a.start()
				departures["deleted"](t, a)
			})
		})
	}
}

func TestANodeLeavesTwoHundredNodeBalancersThatAllHaveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 200
		a := newLargeAccount(t, linodesim.Options{}, count, 0)
		for i := range count {
			a.world.Attach(fmt.Sprint("other-", i), a.victim.IP, a.victim.Name)
		}
		a.start()
		began := time.Now()
		a.Delete("a", a.victim)
		a.Until("the last backend to go", func() bool { return len(a.world.Nodes(fmt.Sprint("other-", count-1))) == len(twoPorts) })
		t.Logf("that took %v", time.Since(began))
		a.SettleFully()
		for i := range count {
			equal(t, len(a.world.Nodes(fmt.Sprint("other-", i))), len(twoPorts))
		}
	})
}

func TestALaterDepartureDoesNotGoByAnUnfinishedSearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 20
		a := newLargeAccount(t, linodesim.Options{}, count, 0)
		for i := range count {
			a.world.Attach(fmt.Sprint("other-", i), a.victim.IP, a.victim.Name)
		}
		opened, err := a.Open()
		if err != nil {
			t.Fatal(err)
		}
		find := func(server sim.Server) ([]cleanup.Leftover, error) {
			machines, err := opened.Cloud.Machines.Describe(t.Context(), []string{server.ID})
			if err != nil {
				t.Fatal(err)
			}
			departures := []cleanup.Departure{{Machine: machines[0], Began: time.Now()}}
			return cleanup.Backends(opened.Cloud).Find(t.Context(), cleanup.Survey{Step: cleanup.Before, Departures: departures})
		}
		var reads atomic.Int32
		a.Wire.Meddle(func(r *http.Request) sim.Mishap {
			if strings.HasSuffix(r.URL.Path, "/configs") && reads.Add(1) == count {
				return sim.Mishap{Status: http.StatusInternalServerError}
			}
			return sim.Mishap{}
		})
		if _, err := find(a.victim); err == nil {
			t.Fatal("the first search was finished")
		}

		time.Sleep(time.Minute)
		next := a.world.Servers()[2]
		a.world.Attach("other-0", next.IP, next.Name)
		found, err := find(next)
		// The Service's own NodeBalancer has one more.
		if err != nil || len(found) != len(twoPorts)+1 {
			t.Errorf("found %v (%v), want a backend for each port", found, err)
		}
	})
}

func TestAGuardCheckReadsOnlyTheServicesOwnNodeBalancers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newLargeAccount(t, linodesim.Options{Reach: linodesim.ByVPC}, 200, linodesim.VPC)
		opened, err := a.Open()
		if err != nil {
			t.Fatal(err)
		}
		// The NodeBalancers, the configs and the one port's backends; at first also the subnets.
		for _, total := range []int{4, 7, 10} {
			if _, err := opened.Cloud.Balancers.Serving(t.Context(), []*corev1.Service{a.world.Service()}, nil); err != nil {
				t.Fatal(err)
			}
			equal(t, len(a.Wire.Requests()), total)
		}
	})
}
