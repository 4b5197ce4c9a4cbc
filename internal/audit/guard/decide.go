package guard

import (
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

const (
	// secondLook is the wait for a fault that no CCM has a reason to be mending.
	// It rules out a reading whose parts straddle a change.
	secondLook = time.Second
	// longestWait bounds the time that a fault waits for a CCM that stays busy.
	longestWait = 5 * time.Minute
)

// terms are the circumstances of one decision about one Service.
type terms struct {
	now      time.Time
	settings Settings
	enforce  bool
	// resumed is set if a person has asked to clear the counts of repairs.
	resumed bool
	// creating is set until the CCM has finished its first sync of the Service.
	creating bool
	// maySync is false while a sync would put back a machine that is being deleted.
	maySync bool
	// syncFails is set if the CCM's latest sync of the Service failed.
	syncFails bool
	// nodesChanged is when the Nodes last changed in a way that starts a sync.
	nodesChanged time.Time
	// edited is when the Service was last seen to change.
	edited time.Time
	// activity is the latest sign that the CCM is on its way to this Service.
	activity time.Time
}

// plan is what to do about one Service.
type plan struct {
	report, restored, abandon, sync, add []*record
	// nextCheck is when a fault's next step is due, or zero.
	nextCheck time.Time
}

// decide enters what a check saw and returns what follows.
func (l *ledger) decide(defects []defect, t terms) plan {
	var p plan
	if t.resumed {
		for _, r := range l.records {
			r.repairs, r.givenUp = 0, false
		}
	}
	present := map[*record]bool{}
	for _, d := range defects {
		id := recordID(d.kind, d.key)
		if l.records[id] == nil {
			l.records[id] = &record{}
		}
		r := l.records[id]
		r.defect, r.seen, present[r] = d, t.now, true
		if !r.underWay {
			r.advance(&p, t)
		}
	}
	for _, r := range l.sorted() {
		if present[r] || r.underWay {
			continue
		}
		if r.stage == syncRequested {
			p.restored = append(p.restored, r)
		}
		r.stage, r.worked = absent, true
	}
	return p
}

// advance takes a fault that is present as far as its time allows.
func (r *record) advance(p *plan, t terms) {
	// If the last repair worked and the Nodes have changed since, the CCM's sync has
	// probably undone it, and not a person. That doesn't count toward MaxRepairs.
	lastRepairHeld := r.worked && !r.givenUp && r.stage != syncRequested
	if lastRepairHeld && t.nodesChanged.After(r.repaired) {
		r.repairs = 0
	}
	switch r.stage {
	case absent:
		r.stage, r.since, r.retry = suspected, t.now, retry.State{}
		p.waits(r, r.reportAt(t), t)
	case suspected:
		if !p.waits(r, r.reportAt(t), t) {
			r.stage, p.report = reported, append(p.report, r)
			r.startRepair(p, t)
		}
	case reported:
		r.startRepair(p, t)
	case syncRequested:
		r.followSync(p, t)
	case added:
		// It is missing again, and no check saw it mended in between.
		r.stage, r.since = suspected, t.now
		p.waits(r, r.reportAt(t), t)
	}
}

// reportAt returns when the CCM has had its time to mend the fault unasked.
func (r *record) reportAt(t terms) time.Time {
	grace := t.settings.grace()
	switch {
	case t.creating, r.kind == DeadBackend, r.kind == NotFound:
		// None of these keeps a request from a Node that could serve it.
		return r.afterActivity(r.since, t.settings.AlertInterval, t)
	case r.kind == MissingRule:
		// Only a change of the Service makes a CCM add a rule.
		return retry.Latest(r.since.Add(secondLook), t.edited.Add(grace))
	case r.kind == EmptyPool:
		return retry.Latest(r.since, t.edited).Add(grace)
	}
	return r.afterActivity(r.since, grace, t)
}

// afterActivity returns the end of a wait that starts again at each sign of the
// CCM's work. A CCM changes one load balancer and one backend at a time, so a
// large scale-up takes it minutes.
func (r *record) afterActivity(from time.Time, wait time.Duration, t terms) time.Time {
	activity := earliest(retry.Latest(from, t.activity), from.Add(longestWait))
	return activity.Add(wait)
}

// waits reports whether a step is not yet due, and asks for a check if so.
func (p *plan) waits(r *record, due time.Time, t terms) bool {
	if !t.now.Before(due) {
		return false
	}
	mayRepair := t.enforce && r.addable() && r.retry.Due(t.now)
	if mayRepair && !t.creating {
		// A change by the CCM starts the wait again from when it is seen, so seeing it
		// late would delay the repair.
		due = earliest(due, t.now.Add(shortestGap))
	}
	p.nextCheck = earliest(p.nextCheck, due)
	return true
}

func (r *record) startRepair(p *plan, t terms) {
	// Where the guard can add nothing, the CCM gets one chance.
	exhausted := !r.addable() && (r.beyondSync || r.repairs > 0)
	if !t.enforce || r.givenUp || exhausted {
		return
	}
	if p.waits(r, r.retry.NextTry, t) {
		return
	}
	switch {
	case r.repairs >= t.settings.MaxRepairs:
		r.givenUp, p.abandon = true, append(p.abandon, r)
	case r.rule != nil && !t.resumed:
		// Traffic is blocked, and a rule that is added twice is there once. But while
		// the resync annotation says "resume", a sync comes first. It overwrites that
		// value, which would otherwise clear the counts at every check.
		p.add = append(p.add, r)
	case t.syncFails && r.addable() && !t.resumed:
		// The CCM is already retrying, and one more sync would only lock the load balancer.
		p.add = append(p.add, r)
	case t.maySync:
		p.sync = append(p.sync, r)
	case r.addable():
		p.add = append(p.add, r)
	default:
		p.nextCheck = earliest(p.nextCheck, t.now.Add(t.settings.AlertInterval))
	}
}

func (r *record) followSync(p *plan, t terms) {
	wait := t.settings.grace() / 2
	if t.creating || !r.addable() {
		wait = t.settings.AlertInterval
	} else if t.activity.After(r.repaired) {
		// The CCM has answered, and gets its whole time.
		wait = t.settings.grace()
	}
	if p.waits(r, retry.Latest(r.afterActivity(r.repaired, wait, t), r.retry.NextTry), t) {
		return
	}
	if t.enforce && r.addable() {
		p.add = append(p.add, r)
		return
	}
	r.stage = reported
}
