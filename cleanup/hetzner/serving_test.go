package hetzner_test

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// service takes the CCM's annotations as key=value, without their prefix.
func service(uid string, annotations ...string) *corev1.Service {
	s := &corev1.Service{}
	s.UID, s.Annotations = types.UID(uid), map[string]string{}
	for _, annotation := range annotations {
		key, value, _ := strings.Cut(annotation, "=")
		s.Annotations["load-balancer.hetzner.cloud/"+key] = value
	}
	return s
}

func hostsOf(world *hetznersim.World) []cleanup.Host {
	var hosts []cleanup.Host
	for _, s := range world.Servers() {
		hosts = append(hosts, cleanup.Host{Node: &machine.Node{ProviderID: s.ProviderID}, Machine: machine.Machine{ID: s.ID}})
	}
	return hosts
}

func serving(t *testing.T, cloud cleanup.Cloud, hosts []cleanup.Host, services ...*corev1.Service) []cleanup.Balancer {
	t.Helper()
	found, err := cloud.Balancers.Serving(t.Context(), services, hosts)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func targetOf(s sim.Server, private bool) hetznersim.Target {
	id, _ := strconv.ParseInt(s.ID, 10, 64)
	return hetznersim.Target{ServerID: id, PrivateIP: private}
}

func TestALoadBalancerIsFoundAsTheCCMFindsIt(t *testing.T) {
	const uid, defaultName = "0a1b2c3d-0000-4000-8000-123456789abc", "a0a1b2c3d000040008000123456789ab"
	for name, tt := range map[string]struct {
		// labels holds the service-uid label of each load balancer.
		labels        map[string]string
		annotations   []string
		want, problem string
	}{
		"by label":                         {labels: map[string]string{"shop": uid}, want: "shop"},
		"by label before name":             {labels: map[string]string{"shop": uid, "named": ""}, annotations: []string{"name=named"}, want: "shop"},
		"by name, with an old label":       {labels: map[string]string{"named": "old"}, annotations: []string{"name=named"}, want: "named"},
		"by name, with no label":           {labels: map[string]string{"named": ""}, annotations: []string{"name=named"}, want: "named"},
		"by the default name":              {labels: map[string]string{defaultName: "old"}, want: defaultName},
		"not by default name if named":     {labels: map[string]string{defaultName: ""}, annotations: []string{"name=named"}},
		"not by an empty name":             {labels: map[string]string{defaultName: ""}, annotations: []string{"name="}},
		"not by a part of the name":        {labels: map[string]string{"named-2": ""}, annotations: []string{"name=named"}},
		"none, whatever the annotations":   {annotations: []string{"use-private-ip=perhaps"}},
		"two with the label":               {labels: map[string]string{"one": uid, "two": uid}, annotations: []string{"name=one"}, problem: "one, two"},
		"a wrong selector":                 {labels: map[string]string{"shop": uid}, annotations: []string{"node-selector=edge in"}, problem: "node-selector"},
		"a wrong kind of target":           {labels: map[string]string{"shop": uid}, annotations: []string{"use-private-ip=perhaps"}, problem: "use-private-ip"},
		"a wrong algorithm":                {labels: map[string]string{"shop": uid}, annotations: []string{"algorithm-type=fast"}, problem: "algorithm-type"},
		"a wrong address":                  {labels: map[string]string{"shop": uid}, annotations: []string{"private-ipv4=10.0.0"}, problem: "private-ipv4"},
		"a wrong public interface":         {labels: map[string]string{"shop": uid}, annotations: []string{"disable-public-network=yes"}, problem: "disable-public-network"},
		"an algorithm in capitals":         {labels: map[string]string{"shop": uid}, annotations: []string{"algorithm-type=Round_Robin"}, want: "shop"},
		"a mistake that spares the target": {labels: map[string]string{"shop": uid}, annotations: []string{"health-check-port=http"}, want: "shop"},
	} {
		t.Run(name, func(t *testing.T) {
			world := newWorld(1)
			for name, label := range tt.labels {
				world.AddBalancer(name, label, 25)
			}
			cloud, wire := open(t, world, nil)
			var got cleanup.Balancer
			found := serving(t, cloud, hostsOf(world), service(uid, tt.annotations...))
			if len(found) > 0 {
				got = found[0]
			}
			if leftOut := tt.want == "" && tt.problem == ""; leftOut != (len(found) == 0) {
				t.Errorf("got %d load balancers", len(found))
			}
			if got.Name != tt.want || !strings.Contains(got.Problem, tt.problem) || (got.Problem == "") != (tt.problem == "") {
				t.Errorf("got %q and the problem %q", got.Name, got.Problem)
			}
			if cost := len(wire.Requests()); cost != 1 {
				t.Errorf("it took %d requests", cost)
			}
		})
	}
}

func TestANodeThatAwaitsTheCCMIsWantedUnlessItsLabelsMatter(t *testing.T) {
	world := newWorld(1)
	world.AddBalancer("shop", "uid", 25)
	hosts := hostsOf(world)
	hosts[0].Node.ProviderID, hosts[0].Node.Uninitialized = "", true
	cloud, _ := open(t, world, nil)
	for selector, want := range map[string]int{"": 1, "topology.kubernetes.io/region!=fsn1": 0} {
		if got := serving(t, cloud, hosts, service("uid", "node-selector="+selector))[0].Wanted; len(got) != want {
			t.Errorf("selector %q wants %v", selector, got)
		}
	}
}

func TestExactlyTheNodesThatTheCCMWantsAreWanted(t *testing.T) {
	world := newWorld(6)
	world.AddBalancer("shop", "uid", 25)
	hosts := hostsOf(world)
	hosts[1].Node.Labels = "edge=yes"
	hosts[2].Node.ProviderID = ""
	hosts[3].Node.ProviderID = "k3s://name"
	hosts[4].Node.ProviderID = "hrobot://" + hosts[4].Machine.ID
	hosts[5].Node.ProviderID = "hcloud://bm-" + hosts[5].Machine.ID
	plain, edge := hosts[0].Machine.ID, hosts[1].Machine.ID
	cloud, _ := open(t, world, nil)
	for selector, want := range map[string][]string{"": {plain, edge}, "edge in (yes)": {edge}, "!edge": {plain}, "edge=no": nil, "edge=yes,!edge": nil} {
		var got []string
		for _, b := range serving(t, cloud, hosts, service("uid", "node-selector="+selector))[0].Wanted {
			got = append(got, b.MachineID)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("selector %q:\n%s", selector, diff)
		}
	}
}

func TestEveryKindOfTargetTakesOnePlace(t *testing.T) {
	world := newWorld(3)
	for i := range 23 {
		world.AddTarget(world.Balancer, hetznersim.Target{IP: fmt.Sprintf("192.0.2.%d", i+1)})
	}
	world.AddTarget(world.Balancer, hetznersim.Target{Selector: "hcloud/node-group=pool"})
	world.AddBackend(world.Servers()[0])
	cloud, _ := open(t, world, nil)
	got := serving(t, cloud, hostsOf(world), world.Service())[0]
	if got.Limit != 25 || got.Others != 24 || len(got.Backends) != 1 || len(got.Pools) != 1 {
		t.Errorf("got the limit %d, %d others, the backends %v and the pools %v", got.Limit, got.Others, got.Backends, got.Pools)
	}
}

func TestNoMoreTargetsAreListedThanFit(t *testing.T) {
	world := newWorld(100)
	shop := world.AddBalancer("shop", "uid", 25)
	for _, s := range world.Servers()[80:] {
		world.AddTarget(shop, targetOf(s, false))
	}
	cloud, _ := open(t, world, nil)
	got := serving(t, cloud, hostsOf(world), service("uid"))[0]
	// Twenty are there, five fit, and one more stands for those that don't.
	if len(got.Wanted) != 26 || got.Omitted[got.ID] != 74 {
		t.Errorf("%d are listed, and omitted are %v", len(got.Wanted), got.Omitted)
	}
}

func TestANewTargetIsOfTheKindThatTheCCMWouldAdd(t *testing.T) {
	type scene struct {
		*hetznersim.World
		shop, other int64
		// look lets the adapter read the project.
		look func()
	}
	with := func(s scene, balancer int64, private bool) { s.AddTarget(balancer, targetOf(s.Servers()[0], private)) }
	emptied := func(private bool) func(scene) {
		return func(s scene) {
			with(s, s.shop, private)
			s.look()
			s.DropTarget(s.shop, targetOf(s.Servers()[0], private))
			with(s, s.other, !private)
		}
	}
	for name, tt := range map[string]struct {
		annotations []string
		arrange     func(scene)
		private     bool
	}{
		"public by default, also in a network":  {arrange: func(scene) {}},
		"private by annotation":                 {annotations: []string{"use-private-ip=1"}, arrange: func(s scene) { with(s, s.shop, false) }, private: true},
		"public by annotation":                  {annotations: []string{"use-private-ip=false"}, arrange: func(s scene) { with(s, s.shop, true) }},
		"private like its other targets":        {arrange: func(s scene) { with(s, s.shop, true) }, private: true},
		"private as before it was emptied":      {arrange: emptied(true), private: true},
		"public as before it was emptied":       {arrange: emptied(false)},
		"private like another Service's":        {arrange: func(s scene) { with(s, s.other, true) }, private: true},
		"not like an annotated Service's":       {arrange: func(s scene) { with(s, s.Balancer, true) }},
		"not like another cluster's":            {arrange: func(s scene) { with(s, s.AddBalancer("theirs", "theirs", 25), true) }},
		"public outside a network":              {arrange: func(s scene) { with(s, s.other, true); s.DetachBalancer(s.shop) }},
		"private without a public interface":    {arrange: func(s scene) { s.DisablePublicInterface(s.shop) }, private: true},
		"private if a server has no public one": {arrange: func(s scene) { s.AddServer(hetznersim.Spec{PrivateOnly: true}) }, private: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				world := newWorld(2)
				cloud, _ := open(t, world, nil)
				services := []*corev1.Service{service("shop", tt.annotations...), service("other"), world.Service()}
				s := scene{World: world, shop: world.AddBalancer("shop", "shop", 25), other: world.AddBalancer("other", "other", 25)}
				s.look = func() { serving(t, cloud, nil, services...) }
				tt.arrange(s)
				if _, err := cloud.Machines.List(t.Context()); err != nil {
					t.Fatal(err)
				}
				if err := cloud.Balancers.AddBackend(t.Context(), serving(t, cloud, hostsOf(world), services...)[0].Wanted[1]); err != nil {
					t.Fatal(err)
				}
				got := world.Targets(s.shop)
				if want := targetOf(world.Servers()[1], tt.private); got[len(got)-1] != want {
					t.Errorf("the targets are %+v, want %+v", got, want)
				}
			})
		})
	}
}

func TestAnAdditionThatWaitsItsTurnCanStillBeWithdrawn(t *testing.T) {
	for _, sameClient := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			world := newWorld(2)
			cloud, _ := open(t, world, nil)
			wanted := serving(t, cloud, hostsOf(world), world.Service())[0].Wanted
			// Another client's change shows as a lock, and this one's own as a queue.
			first := cloud
			if !sameClient {
				first, _ = open(t, world, nil)
			}
			firstErr := make(chan error)
			go func() { firstErr <- first.Balancers.AddBackend(t.Context(), wanted[0]) }()
			synctest.Wait()

			var withdrawn atomic.Bool
			time.AfterFunc(time.Second, func() { withdrawn.Store(true) })
			ctx := precondition.Unless(t.Context(), func() (bool, error) { return withdrawn.Load(), nil })
			if err := cloud.Balancers.AddBackend(ctx, wanted[1]); !errors.Is(err, precondition.ErrWithdrawn) {
				t.Errorf("same client: %v; got %v", sameClient, err)
			}
			err := <-firstErr
			time.Sleep(time.Minute)
			if got := world.Backends(); err != nil || len(got) != 1 {
				t.Errorf("same client: %v; got %v and the targets %v", sameClient, err, got)
			}
		})
	}
}

func TestAFailedListFindsNoLoadBalancer(t *testing.T) {
	world := newWorld(1)
	cloud, wire := open(t, world, nil)
	wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusBadGateway} })
	if got, err := cloud.Balancers.Serving(t.Context(), []*corev1.Service{world.Service()}, nil); err == nil {
		t.Errorf("got %v and no error", got)
	}
}

// A failing CCM locks the load balancer at each of its retries.
func TestAnAdditionFindsAShortGapBetweenLocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := newWorld(2)
		cloud, _ := open(t, world, nil)
		other, _ := open(t, world, nil)
		wanted := serving(t, cloud, hostsOf(world), world.Service())[0].Wanted
		world.SetDuration("add_target", 17*time.Second)
		otherErr := make(chan error)
		go func() { otherErr <- other.Balancers.AddBackend(t.Context(), wanted[0]) }()
		synctest.Wait()
		world.SetDuration("add_target", time.Second)

		ownErr := make(chan error)
		go func() { ownErr <- cloud.Balancers.AddBackend(t.Context(), wanted[1]) }()
		time.Sleep(20 * time.Second)
		if got := world.Backends(); len(got) != 2 {
			t.Errorf("3 s after the lock ended, the targets are %v", got)
		}
		if err := errors.Join(<-otherErr, <-ownErr); err != nil {
			t.Error(err)
		}
	})
}

func TestATornListOfLoadBalancersIsAnErrorAlsoWithNoTotal(t *testing.T) {
	world := newWorld(1)
	world.OmitTotals()
	for i := range 60 {
		world.AddBalancer(fmt.Sprint("shop", i), fmt.Sprint("uid", i), 25)
	}
	cloud, wire := open(t, world, nil)
	// Its load balancer is the first on the second page, until an older one goes.
	slides := service("uid49")
	wire.Meddle(func(*http.Request) sim.Mishap {
		return sim.Mishap{Then: func() { world.DestroyBalancer(world.Balancer) }}
	})
	if found, err := cloud.Balancers.Serving(t.Context(), []*corev1.Service{slides}, nil); err == nil {
		t.Errorf("got %d load balancers and no error", len(found))
	}
	if found := serving(t, cloud, nil, slides); len(found) != 1 {
		t.Errorf("the next read found %d", len(found))
	}
}
