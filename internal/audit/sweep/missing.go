package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// routeTime is how long the cloud controller manager gets to route a new Node
// before a pass looks.
const routeTime = time.Minute

// missingInBoth returns the routes that two reads agree are missing.
func missingInBoth(first, second []liveness.MissingRoute) []liveness.MissingRoute {
	return slices.DeleteFunc(slices.Clone(second), func(later liveness.MissingRoute) bool {
		return !slices.ContainsFunc(first, func(earlier liveness.MissingRoute) bool {
			return earlier.Node.UID == later.Node.UID && earlier.Destination == later.Destination
		})
	})
}

// anyNewlyMissing reports whether a route is missing that was there at the last pass.
func anyNewlyMissing(missing []liveness.MissingRoute, last Report) bool {
	return slices.ContainsFunc(missing, func(m liveness.MissingRoute) bool {
		return !slices.Contains(last.MissingRoutes, MissingRoute{Node: m.Node.Name, Destination: m.Destination})
	})
}

// emitMissing raises one Warning, however many routes are missing.
func (s *Sweeper) emitMissing(missing []liveness.MissingRoute, report *Report) {
	if len(missing) == 0 {
		return
	}
	for _, m := range missing {
		report.MissingRoutes = append(report.MissingRoutes, MissingRoute{Node: m.Node.Name, Destination: m.Destination})
	}
	first, others := missing[0], ""
	if len(missing) > 1 {
		others = fmt.Sprintf(" %d more routes are missing too.", len(missing)-1)
	}
	message := fmt.Sprintf("Other Nodes can't reach the pods of Node %s, because no route leads there.%s %s", first, others, liveness.MissingRouteFix)
	report.Warnings = append(report.Warnings, message)
	s.cfg.Events(event.Event{
		Reason: event.RouteMissing, Warning: true, Cloud: report.Cloud, Message: message,
		Object: event.Object{Kind: "Node", Name: first.Node.Name, UID: first.Node.UID},
	})
}

// awaitsRoute reports whether a route is missing that the cloud controller
// manager has room to add.
func (r Report) awaitsRoute() bool {
	full := func(t TableUse) bool { return t.Limit > 0 && t.Routes-t.Dead >= t.Limit }
	return len(r.MissingRoutes) > 0 && !slices.ContainsFunc(r.Tables, full)
}

// awaitPass waits for the next pass, and reports false if ctx has ended. Where
// pods are reached by routes, a new Node brings the pass forward: that is when
// a full table or a stale route does its harm.
func (s *Sweeper) awaitPass(ctx context.Context, wait time.Duration, last Report) bool {
	if last.routed == nil {
		return retry.Wait(ctx, wait, nil)
	}
	due, soonest := time.Now().Add(wait), time.Now().Add(retryAfter)
	for time.Now().Before(due) {
		changed := s.cfg.Cluster.NodesChanged()
		// A stale snapshot only leaves the pass at its usual time.
		if nodes, _ := s.cfg.Cluster.Nodes(); anyJoined(last.routed, nodes) {
			early := retry.Latest(time.Now().Add(routeTime), soonest)
			return retry.Wait(ctx, min(time.Until(early), time.Until(due)), nil)
		}
		// The second wait lets a burst of changes share one comparison.
		if !retry.Wait(ctx, time.Until(due), changed) || !retry.Wait(ctx, min(time.Second, time.Until(due)), nil) {
			return false
		}
	}
	return true
}

// anyJoined reports whether a Node is Ready now that was not before.
func anyJoined(before, now *machine.Nodes) bool {
	return slices.ContainsFunc(now.All(), func(is *machine.Node) bool {
		was := before.Named(is.Name)
		wasReady := was != nil && was.UID == is.UID && was.Ready
		return is.Ready && !wasReady
	})
}
