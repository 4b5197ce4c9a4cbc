package bench

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// gauged is a journal that knows its largest record.
type gauged struct {
	journal.Store
	mu      sync.Mutex
	largest int
}

func (g *gauged) Write(ctx context.Context, name string, data []byte, version string) (string, error) {
	g.mu.Lock()
	g.largest = max(g.largest, len(data))
	g.mu.Unlock()
	return g.Store.Write(ctx, name, data, version)
}

type exodus struct {
	requests, journal int
	took              time.Duration
}

// deleteAll deletes a whole Hetzner group, one node a call and ten calls a
// second. A fifth of the machines have a route and a target, since a network
// takes only 100 routes. It must be called in a synctest bubble.
func deleteAll(tb testing.TB, size int) exodus {
	world := hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "all", Max: size, Size: size}}})
	store := &gauged{Store: journal.NewMemory()}
	r := rig.Prepare(tb, rig.Options{World: world, NoMirror: true, Store: store, Policy: cleanup.Policy{PodCIDRs: []netip.Prefix{cluster.PodRange}}})
	r.Mirror.World = sparse{World: world, room: size / 5}
	r.Mirror.Sync()
	r.Wire.SetLatency(50 * time.Millisecond)
	r.Start()

	before, began := len(r.Wire.Requests()), time.Now()
	for _, s := range world.Servers() {
		r.Delete("all", s)
		time.Sleep(100 * time.Millisecond)
	}
	r.Until("the machines to go", func() bool { return len(world.Servers()) == 0 })
	r.Mirror.Sync()
	r.Settle()
	r.Stop()
	if routes, backends := world.Routes(), world.Backends(); len(routes)+len(backends) > 0 {
		tb.Errorf("left behind: %v %v", routes, backends)
	}
	return exodus{requests: len(r.Wire.Requests()) - before, journal: store.largest, took: time.Since(began)}
}

// sparse is a World that takes only so many routes and backends.
type sparse struct {
	sim.World
	room int
}

func (s sparse) AddRoute(route sim.Route) bool {
	return len(s.Routes()) < s.room && s.World.AddRoute(route)
}

func (s sparse) AddBackend(server sim.Server) bool {
	return len(s.Backends()) < s.room && s.World.AddBackend(server)
}

func TestDeletingManyNodesAtOnceGrowsLinearly(t *testing.T) {
	var few, many exodus
	synctest.Test(t, func(t *testing.T) { few = deleteAll(t, 125) })
	synctest.Test(t, func(t *testing.T) { many = deleteAll(t, 500) })
	t.Logf("125 nodes: %+v; 500 nodes: %+v", few, many)
	if many.requests > 5*few.requests || many.took > 5*few.took {
		t.Error("four times the nodes cost more than five times as much")
	}
}
