package cleanup

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// readsCatchUp is the pause between a removal and its undoing. A read that lags
// would show the backend still there, and nothing would be restored. It also lets a
// cloud controller manager go first.
const readsCatchUp = 3 * time.Second

// startRestoring undoes the Before step of machines that stay.
func (w *worker) startRestoring(ctx context.Context, batch []Departure) {
	for _, d := range batch {
		w.queue.enter(d.Machine.ID)
	}
	for _, d := range batch {
		w.tasks.Go(func() { w.finish(ctx, restore, map[string]error{d.Machine.ID: w.restore(ctx, d)}) })
	}
}

// restore tries every leftover at once, since each load balancer takes its own time.
func (w *worker) restore(ctx context.Context, d Departure) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	barred, err := w.barredPools(ctx, d)
	if err != nil {
		return err
	}
	var restoring errgroup.Group
	restoring.SetLimit(removalsAtOnce)
	for _, l := range d.Seen {
		if l.Backend != nil && barred[poolOf(*l.Backend)] {
			continue
		}
		restoring.Go(func() error { return w.remover.restore(ctx, w.policy.mode(w.hook.Name()), w.hook, l) })
	}
	return restoring.Wait()
}

// barredPools returns the pools of all Services if a person has given the machine's Node
// the exclusion label. The label says nothing of other load balancers: control-plane
// Nodes have it, and are the backends of the API server's.
func (w *worker) barredPools(ctx context.Context, d Departure) (map[poolID]bool, error) {
	cluster, ok := w.cluster.(drainCluster)
	if !ok || d.Node == nil || w.hook.Name() != BackendsHook {
		return nil, nil
	}
	// Without the Nodes, the machine gets back all that it had.
	nodes, _ := cluster.Nodes()
	if n := nodes.Named(d.Node.Name); n == nil || !n.Excluded() || n.ExcludedByUs() {
		return nil, nil
	}
	services, err := cluster.Services(ctx)
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	balancers, err := w.cloud.Balancers.Serving(ctx, services, nil)
	barred := map[poolID]bool{}
	for _, b := range balancers {
		for _, pool := range b.Pools {
			barred[poolID{b.ID, pool}] = true
		}
	}
	return barred, err
}
