package cleanup

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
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
	var restoring errgroup.Group
	restoring.SetLimit(removalsAtOnce)
	for _, l := range d.Seen {
		restoring.Go(func() error { return w.remover.restore(ctx, w.policy.mode(w.hook.Name()), w.hook, l) })
	}
	return restoring.Wait()
}
