package cleanup_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

const (
	outWithin  = 10 * time.Second
	backWithin = 15 * time.Second
)

// drain is three Nodes behind one load balancer, with no cloud controller manager at work.
type drain struct {
	*rig.Rig
	t       *testing.T
	servers []sim.Server
}

func onEveryCloud(t *testing.T, policy cleanup.Policy, play func(*testing.T, *drain)) {
	layout := sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 9, Size: 3}}}
	for name, world := range map[string]func() sim.World{
		"hetzner": func() sim.World { return hetznersim.NewWorld(layout) },
		"magnum":  func() sim.World { return openstacksim.NewWorld(layout) },
		"linode":  func() sim.World { return linodesim.NewWorld(layout) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := rig.New(t, rig.Options{World: world(), Policy: policy, Tick: 250 * time.Millisecond})
				time.Sleep(5 * time.Second)
				play(t, &drain{Rig: r, t: t, servers: r.Servers("a")})
			})
		})
	}
}

func (d *drain) served(s sim.Server) bool {
	return slices.ContainsFunc(d.World.Backends(), func(b sim.Backend) bool { return b.Reaches(s) })
}

func (d *drain) untaint(s sim.Server) {
	d.Cluster.Edit(s.Name, func(n *machine.Node) { n.Condemned = false })
}

func (d *drain) label(s sim.Server, key, value string) {
	d.Cluster.Edit(s.Name, func(n *machine.Node) { n.Labels = machine.Labels(key+"="+value+",") + n.Labels })
}

func (d *drain) within(limit time.Duration, s sim.Server, served bool) {
	d.t.Helper()
	began := time.Now()
	d.Until("the load balancer to follow", func() bool { return d.served(s) == served })
	if took := time.Since(began); took > limit {
		d.t.Errorf("it took %v until served was %v, and the limit is %v", took, served, limit)
	}
}

// staysServed also makes sure that the Node ends with no label of tidyscale's.
func (d *drain) staysServed(s sim.Server) {
	d.t.Helper()
	for range 120 {
		time.Sleep(time.Second)
		if !d.served(s) {
			d.t.Fatalf("%s is out", s.Name)
		}
	}
	if n := d.Cluster.Node(s.Name); n.DetachedFrom() != "" || n.ExcludedByUs() {
		d.t.Errorf("its labels are %s", n.Labels)
	}
}

func (d *drain) expectEvent(reason event.Reason, text string) {
	d.t.Helper()
	if events := d.Events(reason); len(events) != 1 || !strings.Contains(events[0].Message, text) {
		d.t.Errorf("want one %s Event with %q, got %+v", reason, text, events)
	}
}

func TestATaintedNodeLeavesItsLoadBalancerAndComesBack(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(t *testing.T, d *drain) {
		victim, routes := d.servers[1], d.World.Routes()
		d.Drain(victim)
		d.within(outWithin, victim, false)
		time.Sleep(time.Hour)
		if status := d.Engine.Status().Cleanup[0]; !slices.Equal(status.Detached, []string{victim.Name}) || len(status.Work) > 0 {
			t.Errorf("the status is %+v", status)
		}
		if len(d.World.Backends()) != 2 || !slices.Equal(d.World.Routes(), routes) || d.Cluster.Node(victim.Name).Excluded() {
			t.Errorf("there are the backends %v and the routes %v", d.World.Backends(), d.World.Routes())
		}
		d.untaint(victim)
		d.within(backWithin, victim, true)
		d.staysServed(victim)
		d.expectEvent(event.NodeDetached, "the autoscaler's taint")
		d.expectEvent(event.NodeReattached, victim.Name)
	})
}

func TestANodeComesBackWheneverItsTaintIsLifted(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(_ *testing.T, d *drain) {
		victim := d.servers[1]
		for tainted := 100 * time.Millisecond; tainted < outWithin; tainted = tainted * 3 / 2 {
			d.Drain(victim)
			time.Sleep(tainted)
			d.untaint(victim)
			time.Sleep(backWithin)
			d.staysServed(victim)
		}
	})
}

func TestANodeComesBackAfterARestart(t *testing.T) {
	for name, meanwhile := range map[string]func(*drain){
		"the taint is lifted": func(d *drain) { d.untaint(d.servers[1]) },
		"the journal is lost": func(d *drain) { d.untaint(d.servers[1]); d.Store = journal.NewMemory() },
		"it is turned off": func(d *drain) {
			d.untaint(d.servers[1])
			d.Policy.Modes = map[string]cleanup.Mode{cleanup.EarlyDetach: cleanup.Off}
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, cleanup.Policy{}, func(t *testing.T, d *drain) {
				d.Drain(d.servers[1])
				d.within(outWithin, d.servers[1], false)
				d.Stop()
				meanwhile(d)
				if nodes, _ := d.Cluster.Nodes(); !d.Engine.AwaitsReturn(nodes) {
					t.Error("no replica would take the Lease for it")
				}
				d.Start()
				d.within(backWithin, d.servers[1], true)
				d.staysServed(d.servers[1])
			})
		})
	}
}

func TestANodeComesBackWhenItsDeletionFails(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(t *testing.T, d *drain) {
		victim := d.servers[1]
		if !d.World.Protect(victim.ID) {
			t.Skip("this cloud protects no machine")
		}
		d.Drain(victim)
		d.within(outWithin, victim, false)
		d.Delete("a", victim)
		d.Until("the failure", func() bool { return len(d.Events(event.DeletionFailed)) > 0 })
		d.within(backWithin, victim, true)
		d.staysServed(victim)
	})
}

func TestTheLastNodeThatCanServeStaysUntilAnotherCan(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(_ *testing.T, d *drain) {
		first, last, sick := d.servers[0], d.servers[1], d.servers[2]
		d.Cluster.Edit(sick.Name, func(n *machine.Node) { n.Ready = false })
		d.Drain(first)
		d.Drain(last)
		d.within(outWithin, first, false)
		d.staysServed(last)
		d.expectEvent(event.DetachPostponed, "no other Node can serve")
		d.Cluster.Edit(sick.Name, func(n *machine.Node) { n.Ready = true })
		d.within(outWithin, last, false)
	})
}

func TestTheOnlyNodeWithEndpointsOfALocalServiceStaysUntilAnotherHasOne(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(_ *testing.T, d *drain) {
		service := d.World.Service()
		service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		d.Cluster.SetService(service)
		only, empty := d.servers[0], d.servers[1]
		d.Cluster.SetEndpoints(only.Name)
		d.Drain(only)
		d.Drain(empty)
		d.within(outWithin, empty, false)
		// A pod on a Node that is out gets no request.
		d.Cluster.SetEndpoints(only.Name, empty.Name)
		d.staysServed(only)
		d.expectEvent(event.DetachPostponed, "default/web")
		d.Cluster.SetEndpoints(only.Name, d.servers[2].Name)
		d.within(3*outWithin, only, false)
	})
}

func TestOtherToolsSignsCountOnlyWhereTheyAreConfigured(t *testing.T) {
	for name, tt := range map[string]struct {
		policy cleanup.Policy
		sign   func(n *machine.Node, set bool)
	}{
		"cordon": {cleanup.Policy{OnCordon: true}, func(n *machine.Node, set bool) { n.Cordoned = set }},
		"taint": {cleanup.Policy{OnTaints: []string{"example.com/leaving"}}, func(n *machine.Node, set bool) {
			n.Taints = map[bool][]string{true: {"example.com/leaving"}}[set]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryCloud(t, cleanup.Policy{}, func(t *testing.T, d *drain) {
				victim := d.servers[1]
				d.Cluster.Edit(victim.Name, func(n *machine.Node) { tt.sign(n, true) })
				d.staysServed(victim)
				d.Policy = tt.policy
				d.Restart()
				d.within(outWithin, victim, false)
				// On OpenStack the label can wipe rules. There a backend that comes back goes again.
				if onOpenStack := d.World.Section() == "openstack"; d.Cluster.Node(victim.Name).ExcludedByUs() == onOpenStack {
					t.Errorf("its labels are %s", d.Cluster.Node(victim.Name).Labels)
				} else if onOpenStack {
					d.World.AddBackend(victim)
					d.within(2*outWithin, victim, false)
				}
				d.Cluster.Edit(victim.Name, func(n *machine.Node) { tt.sign(n, false) })
				d.within(backWithin, victim, true)
				d.staysServed(victim)
			})
		})
	}
}

func TestAMachineThatAnotherToolDrainsAndDeletesLeavesNothing(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{OnCordon: true}, func(t *testing.T, d *drain) {
		victim := d.servers[1]
		d.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Cordoned = true })
		d.within(outWithin, victim, false)
		d.World.Destroy(victim.ID)
		time.Sleep(10 * time.Minute)
		d.expectEvent(event.NodeDeparted, victim.ID)
		if routes := d.World.Routes(); len(routes) > 2 || len(d.Events(event.LeftoverStuck, event.LeftoverRestored)) > 0 {
			t.Errorf("the routes are %v", routes)
		}
	})
}

func TestAPersonsExclusionLabelIsNeverTakenOver(t *testing.T) {
	for value, comesBack := range map[string]bool{"true": false, "": false, "false": true} {
		onEveryCloud(t, cleanup.Policy{OnCordon: true}, func(t *testing.T, d *drain) {
			victim := d.servers[1]
			d.label(victim, corev1.LabelNodeExcludeBalancers, value)
			for _, cordoned := range []bool{true, false} {
				d.Cluster.Edit(victim.Name, func(n *machine.Node) { n.Cordoned = cordoned })
				time.Sleep(time.Minute)
				got, set := d.Cluster.Node(victim.Name).Labels.Lookup(corev1.LabelNodeExcludeBalancers)
				if !set || got != value || d.served(victim) != (comesBack && !cordoned) {
					t.Errorf("with %q and cordoned %v, the label is %q and served is %v", value, cordoned, got, d.served(victim))
				}
			}
		})
	}
}

func TestEarlyDetachChangesNothingUnlessItEnforces(t *testing.T) {
	for _, modes := range []map[string]cleanup.Mode{
		{cleanup.EarlyDetach: cleanup.Off}, {cleanup.EarlyDetach: cleanup.Report}, {cleanup.BackendsHook: cleanup.Report},
	} {
		onEveryCloud(t, cleanup.Policy{Modes: modes}, func(_ *testing.T, d *drain) {
			d.Drain(d.servers[1])
			d.staysServed(d.servers[1])
			if modes[cleanup.EarlyDetach] == cleanup.Report {
				d.expectEvent(event.DetachPostponed, "the mode is report")
			}
		})
	}
}

func TestWithoutItsRightsEarlyDetachSaysSoOnceAndDeletionsGoOn(t *testing.T) {
	onEveryCloud(t, cleanup.Policy{}, func(t *testing.T, d *drain) {
		d.Cluster.Forbid("nodes")
		for _, victim := range d.servers[:2] {
			d.Drain(victim)
			d.staysServed(victim)
			d.Delete("a", victim)
			d.Settle()
		}
		d.expectEvent(event.RightMissing, "stays in its load balancers")
		if len(d.World.Backends()) != 1 || len(d.Events(event.CleanupFailed)) > 0 {
			t.Errorf("the backends are %v", d.World.Backends())
		}
	})
}

func TestANodeThatIsCordonedForADayCostsFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.Options{World: hetznersim.NewWorld(twoGroups(1)), Policy: cleanup.Policy{OnCordon: true}, Tick: time.Minute})
		for _, s := range r.World.Servers() {
			r.Cluster.Edit(s.Name, func(n *machine.Node) { n.Cordoned = true })
		}
		time.Sleep(23 * time.Hour)
		began := time.Now()
		time.Sleep(time.Hour)
		readsBalancers := func(method, path string) bool {
			return method == http.MethodGet && strings.HasPrefix(path, "/load_balancers")
		}
		reads := slices.DeleteFunc(sentAfter(r, began, readsBalancers), func(after time.Duration) bool { return after < 0 })
		if len(reads) > 20 {
			t.Errorf("%d reads in the last hour", len(reads))
		}
	})
}
