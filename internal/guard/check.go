package guard

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/census"
)

// serviceID tells a Service from an earlier one of the same name.
type serviceID struct {
	namespace, name string
	uid             types.UID
}

// job is what one check has decided about one Service.
type job struct {
	id      serviceID
	service *corev1.Service
	plan    plan
}

// check reads, compares and acts once. It reports whether a fault awaits its
// next step.
func (g *Guard) check(ctx context.Context) (unsettled bool, err error) {
	r, err := g.read(ctx)
	if err != nil {
		return false, err
	}
	jobs := g.assess(r)
	// A load balancer that keeps an addition waiting can outlast the reading, so
	// the Services take turns at going first.
	longestUntried := func(a, b job) int { return a.plan.tried().Compare(b.plan.tried()) }
	for _, j := range slices.SortedStableFunc(slices.Values(jobs), longestUntried) {
		g.carryOut(ctx, r, j.service, j.plan)
	}
	status := Status{Cloud: g.cfg.Cloud.Name, Mode: g.cfg.Settings.Mode, Checked: r.began, Balancers: len(jobs)}
	for _, j := range jobs {
		unsettled = unsettled || j.plan.unsettled
		status.Faults = append(status.Faults, g.ledgers[j.id].faults(j.id)...)
	}
	g.prune(jobs, r.began)
	g.status.Store(&status)
	return unsettled, nil
}

// assess enters a reading in the ledgers, and returns a job for each Service
// that has not opted out.
func (g *Guard) assess(r reading) []job {
	var jobs []job
	for i, allowed := range census.Allowed(r.balancers) {
		b, mode := r.balancers[i], census.Lower(allowed, g.cfg.Settings.Mode)
		if mode == cleanup.Off {
			continue
		}
		id := serviceID{b.Service.Namespace, b.Service.Name, b.Service.UID}
		if g.ledgers[id] == nil {
			g.ledgers[id] = ledger{}
		}
		next := g.ledgers[id].decide(compare(b, r.census, r.hosts), terms{
			now: r.began, membership: g.membership,
			enforce: mode == cleanup.Enforce, maxRepairs: g.cfg.Settings.MaxRepairs,
			resumed: b.Service.Annotations[ResyncAnnotation] == resume,
		})
		jobs = append(jobs, job{id, b.Service, next})
	}
	return jobs
}

// prune drops the records that are of no more use. A Service that drops out of
// sight for a while keeps its counts.
func (g *Guard) prune(jobs []job, now time.Time) {
	compared := map[serviceID]bool{}
	for _, j := range jobs {
		compared[j.id] = true
	}
	maps.DeleteFunc(g.ledgers, func(id serviceID, l ledger) bool {
		if !compared[id] {
			l.interrupt()
		}
		l.forget(now)
		return len(l) == 0
	})
}
