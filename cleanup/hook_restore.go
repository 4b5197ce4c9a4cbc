package cleanup

import (
	"context"
	"time"
)

// readsCatchUp is the pause between a removal and its undoing. A read that lags
// would show the backend still there, and nothing would be restored.
const readsCatchUp = 3 * time.Second

// restore undoes the Before step of machines that stay. It returns what went
// wrong, by machine.
func (c *Cleaner) restore(ctx context.Context, hook Hook, batch []Departure) map[string]error {
	failures := map[string]error{}
	for _, d := range batch {
		for _, l := range d.Seen {
			callCtx, cancel := context.WithTimeout(ctx, callTimeout)
			if err := c.remover.restore(callCtx, c.policy.mode(hook.Name()), hook, l); err != nil {
				failures[d.Machine.ID] = err
			}
			cancel()
		}
	}
	return failures
}
