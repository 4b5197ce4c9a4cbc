package cleanup

import (
	"context"
	"time"
)

// readsCatchUp is the pause between a removal and its undoing. A read that lags
// would show the backend still there, and nothing would be restored.
const readsCatchUp = 3 * time.Second

// startRestoring undoes the Before step of machines that stay.
func (w *worker) startRestoring(ctx context.Context, batch []Departure) {
	for _, d := range batch {
		w.queue.enter(d.Machine.ID)
	}
	w.tasks.Go(func() {
		for _, d := range batch {
			w.finish(ctx, restore, map[string]error{d.Machine.ID: w.restore(ctx, d)})
		}
	})
}

// restore tries every leftover, and returns the last error.
func (w *worker) restore(ctx context.Context, d Departure) (failure error) {
	for _, l := range d.Seen {
		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		if err := w.remover.restore(callCtx, w.policy.mode(w.hook.Name()), w.hook, l); err != nil {
			failure = err
		}
		cancel()
	}
	return failure
}
