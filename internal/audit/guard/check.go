package guard

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

// serviceID tells a Service from an earlier one of the same name.
type serviceID struct {
	namespace, name string
	uid             types.UID
}

func (s subject) id() serviceID { return serviceID{s.Service.Namespace, s.Service.Name, s.Service.UID} }

// check reads, compares and decides once. The repairs go on in the background,
// so that a load balancer which keeps one waiting holds up no other.
func (g *Guard) check(ctx context.Context) {
	g.schedule.begin()
	defer g.schedule.end()
	earlier := g.latest.Load()
	r, err := read(ctx, g.cfg.Cloud, g.cfg.Cluster, g.cfg.Departing, earlier)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		g.noteFailure(err)
		return
	}
	g.failures = retry.State{}
	g.latest.Store(r)
	signal(g.checked)
	g.noteActivity(earlier, r)
	g.assess(ctx, r)
	g.prune(r)
	g.publish(r)
}

func (g *Guard) noteActivity(earlier, r *reading) {
	departing := r.departingBackends()
	for _, s := range r.subjects {
		if g.ledgers[s.id()] == nil {
			g.ledgers[s.id()] = newLedger()
		}
		l := g.ledgers[s.id()]
		l.noteActivity(earlier.subject(s.Service.UID).Balancer, s.Balancer, departing, r.began)
		g.activity = retry.Latest(g.activity, l.activity)
	}
}

// assess decides about each Service, and acts on it.
func (g *Guard) assess(ctx context.Context, r *reading) {
	nodesChanged, failing := g.syncs.read(r.services)
	maySync := len(r.subjects) > 0 && g.syncHazard(r, r.alive.Nodes) == nil
	for _, s := range r.subjects {
		l := g.ledgers[s.id()]
		t := terms{
			now: r.began, settings: g.cfg.Settings, enforce: g.enforces(s), resumed: resumed(s.Service),
			creating: !hasAddress(s.Service), maySync: maySync,
			nodesChanged: nodesChanged, edited: l.edited, activity: g.activity,
		}
		if failing[s.Service.UID] {
			// The CCM has been here and failed, so its work elsewhere promises nothing.
			t.activity, t.syncFails = l.activity, true
		} else {
			// Hetzner's CCM updates a load balancer's ports before its targets, which no
			// reading shows. So a sync that has begun counts as activity.
			t.activity = retry.Latest(t.activity, g.syncs.atWork(s.Service.UID, r.began, g.cfg.Settings.grace()))
		}
		var defects []defect
		if s.ID != "" || !g.cfg.FoundElsewhere(s.Service.UID) {
			defects = r.compare(s.Balancer)
		}
		p := l.decide(defects, t)
		g.schedule.checkAt(p.nextCheck)
		g.emitPlan(s, p)
		g.startRepairs(ctx, r, s, p)
	}
}

func (g *Guard) enforces(s subject) bool {
	return liveness.Lower(s.allowed, g.cfg.Settings.Mode) == cleanup.Enforce
}

// prune drops the records that are of no more use. A Service that drops out of
// sight for a while keeps its counts.
func (g *Guard) prune(r *reading) {
	maps.DeleteFunc(g.ledgers, func(id serviceID, l *ledger) bool {
		inSight := r.subject(id.uid).Service != nil
		if !inSight {
			l.interrupt()
		}
		l.forget(r.began)
		return !inSight && len(l.records) == 0
	})
}

func (g *Guard) publish(r *reading) {
	status := Status{Cloud: g.cfg.Cloud.Name, Mode: g.cfg.Settings.Mode, Checked: r.began, Outages: maps.Clone(g.outages)}
	for _, s := range r.subjects {
		if s.ID != "" {
			status.Balancers++
		}
		status.Faults = append(status.Faults, g.ledgers[s.id()].faults(s.id())...)
	}
	g.status.Store(&status)
}

// noteFailure tries again soon, and ever more slowly, so that a lasting failure
// doesn't drain the API budget. A passing one stays out of the Events.
func (g *Guard) noteFailure(err error) {
	now := time.Now()
	if g.failures.Tries == 0 {
		g.failingSince = now
	}
	g.failures = g.failures.After("", now, shortestGap, g.cfg.Settings.Interval)
	g.schedule.checkAt(g.failures.NextTry)
	status := g.Status()
	status.Error = err.Error()
	g.status.Store(&status)
	if now.Sub(g.failingSince) >= g.cfg.Settings.AlertInterval {
		g.cfg.Events(event.Event{
			Reason: event.BalancerUnchecked, Warning: true, Cloud: g.cfg.Cloud.Name,
			Message: fmt.Sprintf("Load balancers are not being checked: %v", err),
		})
	}
}
