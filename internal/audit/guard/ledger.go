package guard

import (
	"maps"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// remembered is how long a fault must stay away for its repairs to be forgotten.
const remembered = 24 * time.Hour

// stage is how far a fault has come since it last appeared.
type stage int

const (
	absent stage = iota
	// suspected has been seen. The CCM may be at work on it.
	suspected
	// reported has outlasted the CCM's time.
	reported
	// syncRequested has had the CCM asked to sync.
	syncRequested
	// added has had what was missing added by the guard.
	added
)

// record is the history of one fault. Faults are counted one by one, so that a
// backend which a person keeps removing doesn't stop the repair of others.
type record struct {
	defect
	stage stage
	// since and seen are the first and the latest check that found it this time.
	since, seen time.Time
	// underWay is set while a request for it is on its way.
	underWay bool
	// retry holds back the next attempt after one that didn't help.
	retry retry.State

	// repairs counts the attempts. A sync and the addition that follows it are one.
	repairs  int
	repaired time.Time
	// worked is set if the latest repair is known to have taken effect.
	worked  bool
	givenUp bool
}

// ledger is what the guard remembers of one Service.
type ledger struct {
	records map[string]*record
	// edited is when the Service was last seen to change, and activity when
	// anyone else was last seen changing it or its load balancer.
	edited, activity time.Time
	// busySince is zero unless the cloud is at work on the load balancer.
	busySince time.Time
}

func newLedger() *ledger { return &ledger{records: map[string]*record{}} }

func recordID(kind Kind, key string) string { return string(kind) + " " + key }

// longestChange is how long a busy load balancer counts as the CCM's work.
// Octavia's can stay in PENDING_UPDATE for ever.
const longestChange = time.Minute

// noteActivity compares two readings of the Service's load balancer. was is
// zero at the first. departing picks the backends that cleanup removes.
func (l *ledger) noteActivity(was, is cleanup.Balancer, departing func(cleanup.Backend) bool, now time.Time) {
	if !is.Busy {
		l.busySince = time.Time{}
	} else if l.busySince.IsZero() {
		l.busySince = now
	}
	if was.Service == nil {
		return
	}
	if !sameRequest(was.Service, is.Service) {
		l.edited, l.activity = now, now
	}
	busyForUs := l.adding() || slices.ContainsFunc(was.Backends, departing)
	busyForOthers := is.Busy && now.Sub(l.busySince) < longestChange && !busyForUs
	was.Backends = slices.DeleteFunc(slices.Clone(was.Backends), departing)
	is.Backends = slices.DeleteFunc(slices.Clone(is.Backends), departing)
	if busyForOthers || l.backendsChanged(was, is) {
		l.activity = now
	}
}

func (l *ledger) adding() bool {
	return slices.ContainsFunc(l.sorted(), func(r *record) bool { return r.underWay && r.addable() })
}

// backendsChanged leaves out the guard's own additions.
func (l *ledger) backendsChanged(was, is cleanup.Balancer) bool {
	before, now := backendKeys(was), backendKeys(is)
	maps.DeleteFunc(now, func(key string, _ bool) bool {
		r := l.records[recordID(MissingBackend, key)]
		if r == nil || before[key] {
			return false
		}
		return r.underWay || r.stage == added
	})
	return !maps.Equal(before, now)
}

// interrupt has every fault start anew.
func (l *ledger) interrupt() {
	for _, r := range l.records {
		r.stage = absent
	}
}

// forget drops the records that no longer bear on a decision.
func (l *ledger) forget(now time.Time) {
	maps.DeleteFunc(l.records, func(_ string, r *record) bool {
		counts := r.repairs > 0 && now.Sub(r.seen) <= remembered
		return r.stage == absent && !r.underWay && !counts
	})
}

func (l *ledger) faults(id serviceID) []Fault {
	var faults []Fault
	for _, r := range l.sorted() {
		if r.stage >= reported {
			faults = append(faults, Fault{
				Namespace: id.namespace, Service: id.name, Kind: r.kind, What: r.what,
				Since: r.since, Repairs: r.repairs, GivenUp: r.givenUp,
			})
		}
	}
	return faults
}

func (l *ledger) sorted() []*record {
	records := make([]*record, 0, len(l.records))
	for _, id := range slices.Sorted(maps.Keys(l.records)) {
		records = append(records, l.records[id])
	}
	return records
}
