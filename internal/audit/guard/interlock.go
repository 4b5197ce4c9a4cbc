package guard

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// This file keeps the guard from undoing a deletion. On Hetzner, a target that
// is put back just before its server goes can't be removed any more.
//
// Once a deletion is known, the guard starts nothing that could add the machine.
// The deletion in turn waits for what the guard had started before.

const (
	// A sync that the guard asked for counts as running until the CCM reports its
	// end. That report may be an earlier sync's, or never come, hence two limits.
	shortestSync, longestSync = 15 * time.Second, 90 * time.Second
	// interlockPoll is how often a deletion asks whether it may go on.
	interlockPoll = 250 * time.Millisecond
)

var (
	errWouldReturn       = fmt.Errorf("a sync would put back a machine that is being deleted: %w", errOutdated)
	errWouldDrop         = fmt.Errorf("a sync would take out a Node that no other can stand in for: %w", errOutdated)
	errDeparturesUnknown = fault.Errorf(fault.TryLater, "the cleanup journal is not open, so any machine may be on its way out")
)

// syncHazard says why no sync may be asked for now, or returns nil. The CCM
// wants every Node without the autoscaler's taint, even one whose machine
// tidyscale has just taken out.
func (g *Guard) syncHazard(r *reading, nodes *machine.Nodes) error {
	if !g.cfg.DeparturesKnown() {
		return errDeparturesUnknown
	}
	if slices.ContainsFunc(g.wantedMachines(r, nodes), g.cfg.Departing) {
		return errWouldReturn
	}
	// A Node's deletion starts a sync anyway, and that one may wipe rules too.
	syncIsComing := slices.ContainsFunc(nodes.All(), func(n *machine.Node) bool { return n.Deleting })
	if !syncIsComing && slices.ContainsFunc(nodes.All(), g.cfg.StillServing) {
		return errWouldDrop
	}
	return nil
}

// wantedMachines returns the ids of the machines that a sync would add.
func (g *Guard) wantedMachines(r *reading, nodes *machine.Nodes) []string {
	var ids []string
	for _, n := range nodes.All() {
		if id, ok := g.cfg.Cloud.Naming.Parse(n.ProviderID); ok && wanted(n) {
			ids = append(ids, id)
		}
	}
	if r.alive == nil {
		return ids
	}
	for _, h := range r.alive.Hosts {
		if n := nodes.Named(h.Node.Name); n != nil && wanted(n) && machine.NamesNoMachine(n.ProviderID) {
			ids = append(ids, h.Machine.ID)
		}
	}
	return ids
}

// interlock holds the guard's writes that may still add a machine.
type interlock struct {
	mu sync.Mutex
	// adding has a machine's id once for each addition that is under way.
	adding []string
	// requests counts the annotations that are on their way.
	requests  int
	syncUntil time.Time
	// unreported has the time of each request whose sync has not been seen to end.
	unreported map[types.UID]time.Time
}

func (l *interlock) beginAdding(machineID string) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.adding = append(l.adding, machineID)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		i := slices.Index(l.adding, machineID)
		l.adding = slices.Delete(l.adding, i, i+1)
	}
}

// beginSync notes a request for a sync, unless hazard finds a reason against it.
func (l *interlock) beginSync(service types.UID, hazard func() error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := hazard(); err != nil {
		return err
	}
	l.requests++
	if l.unreported == nil {
		l.unreported = map[types.UID]time.Time{}
	}
	l.forgetOverdue()
	l.unreported[service] = time.Now()
	return nil
}

func (l *interlock) endSync() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests--
	l.syncUntil = time.Now().Add(shortestSync)
}

func (l *interlock) noteSyncEnded(service types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.unreported, service)
}

func (l *interlock) forgetOverdue() {
	maps.DeleteFunc(l.unreported, func(_ types.UID, asked time.Time) bool { return time.Since(asked) >= longestSync })
}

func (l *interlock) state() (adding []string, syncing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetOverdue()
	syncing = l.requests > 0 || len(l.unreported) > 0 || time.Now().Before(l.syncUntil)
	return slices.Clone(l.adding), syncing
}

// AwaitRepairs returns once nothing that the guard has begun can still give
// these departing machines a backend.
func (g *Guard) AwaitRepairs(ctx context.Context, machines []machine.Machine) error {
	over := func(context.Context) (bool, error) { return !g.mayAdd(machines), nil }
	if err := wait.PollUntilContextCancel(ctx, interlockPoll, true, over); err != nil {
		return fault.Errorf(fault.TryLater, "waiting for a repair by the guard: %w", err)
	}
	return nil
}

func (g *Guard) mayAdd(machines []machine.Machine) bool {
	ids, syncing := g.writes.state()
	if syncing {
		// The hook has just made sure that the Nodes can be read.
		nodes, _ := g.cfg.Cluster.Nodes()
		ids = append(ids, g.wantedMachines(g.latest.Load(), nodes)...)
	}
	return slices.ContainsFunc(machines, func(m machine.Machine) bool { return slices.Contains(ids, m.ID) })
}
