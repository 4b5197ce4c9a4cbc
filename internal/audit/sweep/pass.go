package sweep

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// terms are what one pass may do.
type terms struct {
	mode  cleanup.Mode
	limit int
	gap   time.Duration
	// before is the previous pass, if any.
	before Report
	// failures counts the failed removals of each candidate, by id. It lasts from
	// pass to pass, because before leaves out a pass that failures cut short.
	failures map[string]int
}

func (s *Sweeper) pass(ctx context.Context, t terms) (Report, error) {
	ctx = budget.With(ctx, budget.Background)
	report := Report{Cloud: s.cfg.Cloud.Name, At: time.Now(), Findings: []Finding{}}
	latest, dead, err := s.confirm(ctx, t)
	if err != nil {
		return report, err
	}
	maps.DeleteFunc(t.failures, func(id string, _ int) bool {
		return !slices.ContainsFunc(dead, func(c candidate) bool { return c.id() == id })
	})
	slices.SortStableFunc(dead, func(a, b candidate) int { return cmp.Compare(s.rank(t, a), s.rank(t, b)) })
	for _, c := range dead {
		f := Finding{Hook: c.hook, What: c.leftover.What, State: Found, Route: c.leftover.Route, Backend: c.leftover.Backend}
		f.Evidence = append(slices.Clone(c.evidence), fmt.Sprintf("two reads, %s apart, agree", t.gap))
		if t.before.stateOf(c) == Stuck {
			f.State = Stuck
		}
		report.Findings = append(report.Findings, f)
	}
	report.Tables, report.Notes, report.Halted = usage(latest.tables, report.Findings), latest.notes, latest.doubt
	for _, warning := range warnings(report, t.before) {
		report.Warnings = append(report.Warnings, warning.Message)
		s.cfg.Events(warning)
	}
	s.emitMissing(latest.missing, &report)
	if latest.usesRoutes {
		report.routed = latest.nodes
	}

	limit := min(max(t.limit, 0), len(dead))
	if left := slices.DeleteFunc(slices.Clone(dead[limit:]), func(c candidate) bool { return !s.enforces(t, c) }); len(left) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("One pass removes at most %d; the other %d are left for the next.", limit, len(left)))
	}
	err = s.remove(ctx, t, latest, dead[:limit], &report)
	if report.Halted != "" {
		s.emitHalt(report.Halted)
	}
	return report, err
}

func (s *Sweeper) enforces(t terms, c candidate) bool {
	return t.mode == cleanup.Enforce && liveness.Lower(t.mode, s.cfg.Modes[c.hook]) == cleanup.Enforce
}

// rank is a candidate's place in the queue. Those that are only reported or are stuck
// come last, and the others by how often they have failed. Otherwise they would use up
// the limit, or end the pass, every time.
func (s *Sweeper) rank(t terms, c candidate) int {
	if !s.enforces(t, c) || t.before.stateOf(c) == Stuck {
		return math.MaxInt
	}
	return t.failures[c.id()]
}

// confirm reads twice. It returns the second read, and the leftovers that were dead in
// both. A route counts as missing only if both reads lack it. A first read that finds
// nothing new needs no second.
func (s *Sweeper) confirm(ctx context.Context, t terms) (reading, []candidate, error) {
	first, err := s.read(ctx)
	suspicious := len(first.dead) > 0 || anyNewlyMissing(first.missing, t.before)
	if err != nil || !suspicious {
		return first, nil, err
	}
	if !retry.Wait(ctx, t.gap, nil) {
		return first, nil, ctx.Err()
	}
	second, err := s.read(ctx)
	second.missing = missingInBoth(first.missing, second.missing)
	return second, slices.DeleteFunc(slices.Clone(second.dead), func(c candidate) bool { return !first.confirms(c) }), err
}
