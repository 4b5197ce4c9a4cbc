package reliability

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

type cloud struct {
	name  string
	world func(sim.Layout) sim.World
}

var clouds = []cloud{
	{"hetzner", func(l sim.Layout) sim.World { return hetznersim.NewWorld(l) }},
	{"magnum", func(l sim.Layout) sim.World { return openstacksim.NewWorld(l) }},
	{"linode", func(l sim.Layout) sim.World { return linodesim.NewWorld(l) }},
	{"linode-one-node-pools", func(l sim.Layout) sim.World { return linodesim.NewWorldWith(l, linodesim.Options{OneNodePools: true}) }},
}

var groups = []sim.Group{{Name: "a", Min: 1, Max: 9, Size: 4}, {Name: "b", Min: 1, Max: 6, Size: 2}}

const createWait = 3 * time.Minute

// trial is one run of tidyscale, and a ledger of what it was asked to do.
type trial struct {
	*rig.Rig
	t       *testing.T
	weather *weather
	// initial holds the machines that were there at the start, and foreign the
	// routes through them that are not the cluster's.
	initial []sim.Server
	foreign []sim.Route

	mu sync.Mutex
	// asked holds the machines whose deletion was or may have been accepted,
	// and true for those that surely were.
	asked map[string]bool
	// destroyed holds the machines that were deleted from outside.
	destroyed map[string]bool
	// bought counts the machines that were or may have been asked for, or added
	// from outside, and owed those of them that must exist in the end.
	bought, owed int
	// cancelled counts those that were or may have been withdrawn: by a decrease,
	// or as instances that the autoscaler was told had failed.
	cancelled int
	// firstIncrease is when a machine was first asked for.
	firstIncrease time.Time
	// grown is set once a machine has been added from outside; shortage once
	// machines could fail; and denied once the cloud has had a reason to refuse a
	// request for good.
	grown, shortage, denied bool
	// troubled is set once there has been a storm or an outage.
	troubled bool
	// joined holds when each machine was first seen with a Node, and served its
	// routes and whether it had a backend.
	joined     map[string]tenure
	violations []error
}

type tenure struct {
	server  sim.Server
	since   time.Time
	routes  []sim.Route
	backend bool
}

func newTrial(t *testing.T, c cloud) *trial {
	world := c.world(sim.Layout{Groups: groups})
	w := newWeather(world)
	tr := &trial{t: t, weather: w, asked: map[string]bool{}, destroyed: map[string]bool{}, joined: map[string]tenure{}}
	tr.Rig = rig.Prepare(t, rig.Options{
		World: world, Wire: w.wire, Store: w, Tick: 3 * time.Second,
		Policy: cleanup.Policy{PodCIDRs: []netip.Prefix{cluster.PodRange}, CreateWait: createWait},
	})
	tr.initial = world.Servers()
	for i, s := range tr.initial[:3] {
		route := sim.Route{Destination: netip.MustParsePrefix(fmt.Sprintf("192.168.%d.0/24", 50+i)), Gateway: s.IP}
		if world.AddRoute(route) {
			tr.foreign = append(tr.foreign, route)
		}
	}
	tr.Start()
	tr.inspect()
	return tr
}

func (tr *trial) violated(format string, args ...any) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err := fmt.Errorf(format, args...); !slices.ContainsFunc(tr.violations, func(e error) bool { return e.Error() == err.Error() }) {
		tr.violations = append(tr.violations, err)
	}
}

// call makes a changing call. Time moves in a bubble only while everything
// waits, so a call that takes any has waited for the cloud.
func (tr *trial) call(name string, do func() error) error {
	began := time.Now()
	err := do()
	if took := time.Since(began); took > 0 {
		tr.violated("%s waited for %v", name, took)
	}
	return err
}

// inDoubt reports whether a failed call may have been journalled all the same.
func inDoubt(err error) bool { return errors.Is(err, errLost) }

func (tr *trial) increase(group string, delta int) error {
	err := tr.call("increase", func() error { return tr.Groups.Increase(tr.t.Context(), tr.ID(group), delta) })
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err == nil || inDoubt(err) {
		tr.bought += delta
		tr.firstIncrease = cmp.Or(tr.firstIncrease, time.Now())
	}
	if err == nil {
		tr.owed += delta
	}
	return err
}

func (tr *trial) decrease(group string, count int) {
	before, _ := tr.Groups.TargetSize(tr.ID(group))
	doubts := tr.weather.doubtsSoFar()
	_ = tr.call("decrease", func() error { return tr.Groups.Decrease(tr.t.Context(), tr.ID(group), -count) })
	// The call succeeds whatever it cancels, so only the target tells.
	if after, _ := tr.Groups.TargetSize(tr.ID(group)); tr.weather.doubtsSoFar() == doubts {
		count = min(max(before-after, 0), count)
	}
	tr.cancelled += count
}

// delete asks as the autoscaler does, which lifts its taint after an error.
func (tr *trial) delete(s sim.Server) error {
	node := tr.Cluster.Node(s.Name)
	ref := tr.Drain(s)
	err := tr.call("delete", func() error { return tr.Groups.Delete(tr.t.Context(), tr.ID(s.Group), []nodegroups.NodeRef{ref}) })
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err == nil || inDoubt(err) {
		tr.asked[s.ID] = tr.asked[s.ID] || err == nil
	}
	if err != nil && node != nil && !node.Condemned {
		tr.Cluster.Edit(s.Name, uncordon)
	}
	return err
}

// deleteFailed is the autoscaler's answer to failed instances.
func (tr *trial) deleteFailed(group string) {
	if !slices.ContainsFunc(tr.Groups.Groups(), func(g nodegroups.Group) bool { return g.ID == tr.ID(group) }) {
		return
	}
	instances, _ := tr.Groups.Instances(tr.ID(group))
	for _, i := range instances {
		if i.Failure == nil {
			continue
		}
		if !tr.excusable() {
			tr.violated("instance %s failed for no reason: %s", i.ID, i.Failure.Message)
		}
		err := tr.call("delete", func() error {
			return tr.Groups.Delete(tr.t.Context(), tr.ID(group), []nodegroups.NodeRef{rig.FailedRef(i.ID)})
		})
		if err == nil || inDoubt(err) {
			tr.cancelled++
		}
	}
}

// meddled reports whether the cloud has been changed from outside.
func (tr *trial) meddled() bool { return tr.grown || len(tr.destroyed) > 0 }

// excusable reports whether the history gave accepted work a reason to fail.
func (tr *trial) excusable() bool { return tr.meddled() || tr.denied || tr.shortage }

// wait lets time pass, checking the invariants as it does.
func (tr *trial) wait(d time.Duration) {
	for ; d > 0; d -= 5 * time.Second {
		time.Sleep(min(d, 5*time.Second))
		tr.inspect()
		if tr.weather.crashed() {
			tr.restart(0)
		}
	}
}

func (tr *trial) restart(downtime time.Duration) {
	tr.Stop()
	tr.weather.revive()
	time.Sleep(downtime)
	// Bad credentials are a start-up error, after which the kubelet tries again.
	for tr.TryStart() != nil {
		time.Sleep(10 * time.Second)
	}
}
