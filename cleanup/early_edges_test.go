package cleanup_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

func (d *drain) cordon(s sim.Server, cordoned bool) {
	d.Cluster.Edit(s.Name, func(n *machine.Node) { n.Cordoned = cordoned })
}

// serveLocally gives the Service the Local policy, and pods on these machines.
func (d *drain) serveLocally(servers ...sim.Server) {
	service := d.World.Service()
	service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	d.Cluster.SetService(service)
	var names []string
	for _, s := range servers {
		names = append(names, s.Name)
	}
	d.Cluster.SetEndpoints(names...)
}

// kubeadm gives control-plane Nodes the exclusion label.
func TestAnExcludedNodeReturnsToALoadBalancerThatNoServiceOwns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 9, Size: 3}}})
		r := rig.New(t, rig.Options{World: world, Policy: cleanup.Policy{OnCordon: true}, Tick: 250 * time.Millisecond})
		d := &drain{Rig: r, t: t, servers: r.Servers("a")}
		apiServer := world.AddBalancer("kube-apiserver", "", 25)
		for _, s := range d.servers {
			id, _ := strconv.ParseInt(s.ID, 10, 64)
			world.AddTarget(apiServer, hetznersim.Target{ServerID: id, PrivateIP: true})
			d.label(s, corev1.LabelNodeExcludeBalancers, "")
			world.DropBackend(s)
		}
		for _, s := range d.servers {
			for _, step := range []struct {
				cordoned bool
				targets  int
			}{{true, 2}, {false, 3}} {
				d.cordon(s, step.cordoned)
				time.Sleep(time.Minute)
				if targets := world.Targets(apiServer); len(targets) != step.targets {
					t.Fatalf("with %s cordoned %v, the targets are %v", s.Name, step.cordoned, targets)
				}
			}
		}
	})
}

func TestANodeThatAPersonHasExcludedStaysOutWhenItsDeletionFails(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(t *testing.T, d *drain) {
		victim := d.servers[1]
		if !d.World.Protect(victim.ID) {
			t.Skip("this cloud protects no machine")
		}
		d.Drain(victim)
		d.within(outWithin, victim, false)
		d.label(victim, corev1.LabelNodeExcludeBalancers, "true")
		d.Delete("a", victim)
		time.Sleep(20 * time.Minute)
		if d.served(victim) || len(d.Events(event.DeletionFailed)) == 0 {
			t.Errorf("the backends are %v", d.World.Backends())
		}
	})
}

func TestACordonedNodeReturnsWhenNoOtherCanServe(t *testing.T) {
	for name, tt := range map[string]struct {
		loss  func(*drain)
		limit time.Duration
	}{
		"the other Nodes stop": {func(d *drain) {
			for _, s := range d.servers[1:] {
				d.Cluster.Edit(s.Name, func(n *machine.Node) { n.Ready = false })
			}
		}, backWithin},
		"the other pod stops": {func(d *drain) { d.serveLocally(d.servers[0]) }, 5*time.Minute + backWithin},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, cleanup.Policy{OnCordon: true}, func(_ *testing.T, d *drain) {
				cordoned := d.servers[0]
				d.serveLocally(cordoned, d.servers[1])
				d.cordon(cordoned, true)
				d.within(outWithin, cordoned, false)
				time.Sleep(time.Hour)
				tt.loss(d)
				d.within(tt.limit, cordoned, true)
				d.staysServed(cordoned)
				d.expectEvent(event.DetachPostponed, "no other Node")

				d.serveLocally(cordoned, d.servers[1])
				d.Cluster.Edit(d.servers[1].Name, func(n *machine.Node) { n.Ready = true })
				d.within(time.Minute, cordoned, false)
			})
		})
	}
}

func TestAPostponedNodeThatTheCCMTookOutComesBack(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(_ *testing.T, d *drain) {
		only := d.servers[0]
		d.serveLocally(only)
		d.Drain(only)
		time.Sleep(170 * time.Second)
		d.World.DropBackend(only)
		d.untaint(only)
		d.within(backWithin, only, true)
		d.staysServed(only)
	})
}

func TestASyncThatEndsAfterTheWayBackIsUndone(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(_ *testing.T, d *drain) {
		victim := d.servers[1]
		d.Drain(victim)
		d.within(outWithin, victim, false)
		d.untaint(victim)
		time.Sleep(90 * time.Second)
		d.World.DropBackend(victim)
		d.within(time.Minute+backWithin, victim, true)
		d.staysServed(victim)
	})
}

func TestNoExclusionLabelStartsASyncWhileATaintedNodeHasToStay(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{OnCordon: true}, func(t *testing.T, d *drain) {
		only, other := d.servers[0], d.servers[1]
		d.serveLocally(only)
		d.Drain(only)
		d.cordon(other, true)
		d.within(outWithin, other, false)
		d.staysServed(only)
		if d.Cluster.Node(other.Name).Excluded() {
			t.Error("the cordoned Node has the label")
		}
		d.untaint(only)
		time.Sleep(5 * time.Second)
		if onOpenStack := d.World.Section() == "openstack"; d.Cluster.Node(other.Name).Excluded() == onOpenStack {
			t.Errorf("once the taint is lifted, its labels are %s", d.Cluster.Node(other.Name).Labels)
		}
	})
}

func TestARemovalThatWaitsForABusyLoadBalancerIsWithdrawnWithTheTaint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 9, Size: 3}}, Step: 20 * time.Second})
		r := rig.New(t, rig.Options{World: world, Tick: 250 * time.Millisecond})
		d := &drain{Rig: r, t: t, servers: r.Servers("a")}
		time.Sleep(5 * time.Second)
		// A sync writes the port, which locks the load balancer for one step.
		synced, nodes := make(chan error, 1), d.Cluster.All()
		go func() {
			synced <- world.CCM(hetznersim.CCMSettings{UsePrivateIP: true}).LoadBalancers.Update(world.Service(), nodes)
		}()
		time.Sleep(time.Second)
		d.Drain(d.servers[1])
		time.Sleep(10 * time.Second)
		d.untaint(d.servers[1])
		time.Sleep(time.Minute)
		d.staysServed(d.servers[1])
		d.expectEvent(event.NodeDetached, "taint")
		if err := <-synced; err != nil || len(d.Events(event.LeftoverRemoved)) > 0 {
			t.Errorf("the sync ended with %v, and the removals are %v", err, d.Events(event.LeftoverRemoved))
		}
	})
}
