package cleanup

import (
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// lastRouteTime is how long after a Node's deletion a route may still arrive
// that the cloud controller manager had asked for before.
const lastRouteTime = 5 * time.Second

func (c *Cleaner) lingerAll(r *record, now time.Time) {
	var nodes *machine.Nodes
	if c.cluster != nil {
		nodes, _ = c.cluster.Nodes() // A stale snapshot only keeps an entry for longer.
	}
	for i := range r.Entries {
		c.linger(&r.Entries[i], nodes, now)
	}
}

// linger follows the Node object of a machine that is gone, and has the hooks
// look once more when that goes too: until then the cloud controller manager
// can put a route back.
func (c *Cleaner) linger(e *entry, nodes *machine.Nodes, now time.Time) {
	if e.phase() != cleaning {
		return
	}
	if e.registered(nodes) {
		e.Lingering = true
		return
	}
	routes := e.task(RoutesHook)
	// An After step that is running may have read the routes before the Node went.
	// Another follows once it has ended.
	looking := c.removesRoutes() && routes.Done == ""
	if !e.Lingering || looking {
		return
	}
	e.Lingering = false
	if c.finished(e) {
		// Every hook's Recheck is due again, at once.
		for i := range e.Tasks {
			e.Tasks[i].Done, e.Tasks[i].DoneAt = After, time.Time{}
		}
	}
	if c.removesRoutes() && len(routes.Seen) > 0 {
		e.setTask(task{Hook: RoutesHook, Seen: routes.Seen, Retry: retry.State{NextTry: now.Add(lastRouteTime)}})
	}
}
