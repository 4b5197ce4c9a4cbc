package sweep

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/census"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/retry"
)

// routeTime is how long the cloud controller manager gets to route a new Node
// before a pass looks.
const routeTime = time.Minute

// missingInBoth returns the routes that two reads agree are missing.
func missingInBoth(first, second []census.MissingRoute) []census.MissingRoute {
	return slices.DeleteFunc(slices.Clone(second), func(later census.MissingRoute) bool {
		return !slices.ContainsFunc(first, func(earlier census.MissingRoute) bool {
			return earlier.Node.UID == later.Node.UID && earlier.Destination == later.Destination
		})
	})
}

func (s *Sweeper) tellMissing(missing []census.MissingRoute, report *Report) {
	for _, m := range missing {
		message := fmt.Sprintf("Other Nodes can't reach the pods of Node %s, because no route leads there. %s", m, census.MissingRouteFix)
		report.MissingRoutes = append(report.MissingRoutes, MissingRoute{Node: m.Node.Name, Destination: m.Destination})
		report.Warnings = append(report.Warnings, message)
		s.cfg.Events(event.Event{
			Reason: event.RouteMissing, Warning: true, Cloud: report.Cloud, Message: message,
			Object: event.Object{Kind: "Node", Name: m.Node.Name, UID: m.Node.UID},
		})
	}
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
