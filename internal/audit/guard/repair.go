package guard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// attempt is one try at mending one fault.
type attempt struct {
	// record belongs to the loop, so the repair goes by its copy of the defect.
	record *record
	defect defect
	// aim is the stage that success leads to: syncRequested or added.
	aim stage
	err error
}

func (g *Guard) startRepairs(ctx context.Context, r *reading, s subject, p plan) {
	// A repair is worth more of the API budget than a check.
	ctx = budget.With(ctx, budget.Normal)
	add := func(attempts []attempt) { g.addAll(ctx, r, s.Service, attempts) }
	// Rules go apart from backends, which wait while the load balancer is busy.
	isRule := func(rec *record) bool { return rec.rule != nil }
	isBackend := func(rec *record) bool { return rec.rule == nil }
	g.start(ctx, slices.DeleteFunc(slices.Clone(p.add), isBackend), added, add)
	g.start(ctx, slices.DeleteFunc(slices.Clone(p.add), isRule), added, add)
	g.start(ctx, p.sync, syncRequested, func(attempts []attempt) { g.syncFor(ctx, r, s.Service, attempts) })
}

// start runs work in the background, and hands its results to the loop.
func (g *Guard) start(ctx context.Context, records []*record, aim stage, work func([]attempt)) {
	if len(records) == 0 {
		return
	}
	attempts := make([]attempt, len(records))
	for i, rec := range records {
		rec.underWay = true
		attempts[i] = attempt{record: rec, defect: rec.defect, aim: aim, err: errOutdated}
	}
	g.tasks.Go(func() {
		work(attempts)
		select {
		case g.finished <- attempts:
		case <-ctx.Done():
		}
	})
}

// conclude enters the results of a repair, and asks for the check that follows.
func (g *Guard) conclude(attempts []attempt) {
	now := time.Now()
	for _, a := range attempts {
		g.schedule.checkAt(a.record.conclude(a, now, g.cfg.Settings))
	}
}

// conclude returns when to look at the fault again.
func (r *record) conclude(a attempt, now time.Time, settings Settings) time.Time {
	r.underWay = false
	if errors.Is(a.err, errOutdated) {
		return now.Add(shortestGap)
	}
	if a.err != nil {
		r.retry = r.retry.After("", now, shortestGap, settings.AlertInterval)
	}
	if a.mayWorkLater() {
		return r.retry.NextTry
	}
	if r.stage != syncRequested {
		r.repairs++
	}
	r.repaired, r.worked = now, a.err == nil && a.aim == added
	switch {
	case a.err != nil:
		r.stage = reported
		return r.retry.NextTry
	case a.aim == syncRequested:
		r.stage = syncRequested
		return now.Add(settings.grace() / 2)
	}
	r.stage = added
	return now.Add(secondLook)
}

// mayWorkLater reports whether the attempt failed in a way that doesn't count
// toward giving up. A 503 or a lost reply is one: the next check reads what happened.
func (a attempt) mayWorkLater() bool {
	if a.err == nil {
		return false
	}
	return a.aim == syncRequested || turnedAway(a.err) || fault.Is(a.err, fault.OutcomeUnknown)
}

// turnedAway reports whether any other request would now fail in the same way.
func turnedAway(err error) bool {
	return fault.Is(err, fault.TryLater) || fault.IsDenied(err)
}
