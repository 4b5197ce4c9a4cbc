package nodegroups

import (
	"context"
	"log/slog"
	"slices"
)

// logWork logs each launch and deletion whose phase or step is not as it was in
// earlier, and returns the work as it now is.
func (g *group) logWork(ctx context.Context, earlier []Work) []Work {
	if !g.log.Enabled(ctx, slog.LevelDebug) {
		return nil
	}
	work := g.work(g.current())
	for _, w := range work {
		same := func(old Work) bool { return old.Key == w.Key && old.Phase == w.Phase && old.Step == w.Step }
		if !slices.ContainsFunc(earlier, same) {
			g.log.Debug("Decided on the next step", "kind", w.Kind, "key", w.Key, "phase", w.Phase, "step", w.Step)
		}
	}
	return work
}

func (g *group) logChange(change Change, reply error) {
	var victims []string
	for _, m := range change.Delete {
		victims = append(victims, m.Key)
	}
	g.log.Debug("Sent a change to the cloud", "from", change.From, "to", change.Size, "create", change.Create, "delete", victims, "error", reply)
}
