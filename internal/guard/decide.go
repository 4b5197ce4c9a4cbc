package guard

import (
	"maps"
	"slices"
	"time"
)

// remembered is how long a fault must stay away for its repairs to be forgotten.
const remembered = 24 * time.Hour

// stage is how far a fault has come since it last appeared.
type stage int

const (
	absent stage = iota
	// suspected is seen once. The controller may be at work on it.
	suspected
	// confirmed is seen twice, and reported.
	confirmed
	// nudged has had the controller asked to sync.
	nudged
	// added has had what was missing added by the guard.
	added
)

// record is the history of one fault. Faults are counted one by one, so that a
// backend which a person keeps removing doesn't stop the repair of others.
type record struct {
	defect
	stage stage
	seen  time.Time
	// repairs counts nudges, each with the addition that may follow it.
	repairs  int
	repaired time.Time
	// tried is when the guard last set about the addition.
	tried time.Time
	// held is set if a check has found the latest repair in place.
	held    bool
	givenUp bool
}

// ledger holds the records of one Service.
type ledger map[string]*record

// terms are the circumstances of one decision.
type terms struct {
	now time.Time
	// membership is when a Node last came or went.
	membership time.Time
	enforce    bool
	maxRepairs int
	resumed    bool
}

// plan is what to do about one Service.
type plan struct {
	report, restored, abandon, nudge, add []*record
	// unsettled asks for the next check to come soon.
	unsettled bool
}

// tried returns when any of the additions was last attempted.
func (p plan) tried() (latest time.Time) {
	for _, r := range p.add {
		if r.tried.After(latest) {
			latest = r.tried
		}
	}
	return latest
}

// decide enters what a check saw and returns what follows. A record moves on to
// nudged and added only when that has been done.
func (l ledger) decide(defects []defect, t terms) plan {
	var p plan
	present := map[*record]bool{}
	for _, d := range defects {
		id := string(d.kind) + " " + d.key
		if l[id] == nil {
			l[id] = &record{}
		}
		r := l[id]
		r.defect, r.seen, present[r] = d, t.now, true
		if t.resumed {
			r.repairs, r.givenUp = 0, false
		}
		r.advance(&p, t)
	}
	for _, r := range l.sorted() {
		if present[r] {
			continue
		}
		if r.stage == nudged {
			p.restored = append(p.restored, r)
		}
		if t.resumed {
			r.repairs, r.givenUp = 0, false
		}
		r.stage, r.held = absent, true
	}
	p.unsettled = p.unsettled || len(p.nudge)+len(p.add) > 0
	return p
}

func (r *record) advance(p *plan, t terms) {
	switch r.stage {
	case absent:
		// Some controllers do the same damage at every change of the Nodes, and
		// at each one they undo a person's edits anyway. That is no fight.
		if r.held && !r.givenUp && t.membership.After(r.repaired) {
			r.repairs = 0
		}
		r.stage, p.unsettled = suspected, true
		return
	case suspected:
		p.report = append(p.report, r)
		r.stage = confirmed
	case nudged:
		if t.enforce && r.addable() {
			p.add = append(p.add, r)
			return
		}
		r.stage = confirmed
	case added:
		r.stage = confirmed
	}

	switch {
	case !t.enforce || r.givenUp || r.kind == EmptyPool:
	case r.repairs == 0:
		p.nudge = append(p.nudge, r)
	case !r.addable():
		// The controller has had its chance, and the guard can do no more.
	case r.repairs < t.maxRepairs:
		p.nudge = append(p.nudge, r)
	default:
		r.givenUp = true
		p.abandon = append(p.abandon, r)
	}
}

func (r *record) noteNudge(now time.Time) {
	r.stage, r.repairs, r.repaired, r.held = nudged, r.repairs+1, now, false
}

// interrupt has every fault seen twice anew.
func (l ledger) interrupt() {
	for _, r := range l {
		r.stage = absent
	}
}

// forget drops the records that no longer bear on a decision.
func (l ledger) forget(now time.Time) {
	maps.DeleteFunc(l, func(_ string, r *record) bool {
		return r.stage == absent && (r.repairs == 0 || now.Sub(r.seen) > remembered)
	})
}

func (l ledger) faults(id serviceID) []Fault {
	var faults []Fault
	for _, r := range l.sorted() {
		if r.stage >= confirmed {
			faults = append(faults, Fault{Namespace: id.namespace, Service: id.name, Kind: r.kind, What: r.what, Repairs: r.repairs, GivenUp: r.givenUp})
		}
	}
	return faults
}

func (l ledger) sorted() []*record {
	records := make([]*record, 0, len(l))
	for _, id := range slices.Sorted(maps.Keys(l)) {
		records = append(records, l[id])
	}
	return records
}
