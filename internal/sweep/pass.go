package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/budget"
	"github.com/tidyscale/tidyscale/internal/census"
	"github.com/tidyscale/tidyscale/internal/retry"
)

const (
	// freshFor is how long after its start a read may be acted on.
	freshFor = time.Minute
	// pace leaves the cloud controller manager its turns at a table that takes
	// one change at a time.
	pace = time.Second
	// maxFailures in a row end a pass.
	maxFailures = 3
	callTimeout = 3 * time.Minute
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
	latest, dead, err := s.confirm(ctx, t.gap)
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

	limit := min(max(t.limit, 0), len(dead))
	if left := slices.DeleteFunc(slices.Clone(dead[limit:]), func(c candidate) bool { return !s.enforces(t, c) }); len(left) > 0 {
		report.Notes = append(report.Notes, fmt.Sprintf("One pass removes at most %d; the other %d are left for the next.", limit, len(left)))
	}
	err = s.clear(ctx, t, latest, dead[:limit], &report)
	if report.Halted != "" {
		s.tellHalt(report.Halted)
	}
	return report, err
}

func (s *Sweeper) enforces(t terms, c candidate) bool {
	return t.mode == cleanup.Enforce && census.Lower(t.mode, s.cfg.Modes[c.hook]) == cleanup.Enforce
}

// rank is a candidate's place in the queue. What may not or will not go must
// not use up the limit, or end each pass before the rest has had its turn.
func (s *Sweeper) rank(t terms, c candidate) int {
	if !s.enforces(t, c) || t.before.stateOf(c) == Stuck {
		return math.MaxInt
	}
	return t.failures[c.id()]
}

// confirm returns what is dead in two reads, and the later read. A clean first
// read needs no second.
func (s *Sweeper) confirm(ctx context.Context, gap time.Duration) (reading, []candidate, error) {
	first, err := s.read(ctx)
	if err != nil || len(first.dead) == 0 {
		return first, nil, err
	}
	if !retry.Wait(ctx, gap, nil) {
		return first, nil, ctx.Err()
	}
	second, err := s.read(ctx)
	return second, slices.DeleteFunc(slices.Clone(second.dead), func(c candidate) bool { return !first.confirms(c) }), err
}

// clear hands dead, which lines up with the report's Findings, to the Remover.
func (s *Sweeper) clear(ctx context.Context, t terms, latest reading, dead []candidate, report *Report) error {
	hooks := map[string]cleanup.Hook{cleanup.RoutesHook: cleanup.Routes(s.cfg.Cloud), cleanup.BackendsHook: cleanup.Backends(s.cfg.Cloud)}
	var (
		pause    time.Duration
		failures int
	)
	for i, c := range dead {
		finding, mode := &report.Findings[i], cleanup.Report
		if s.enforces(t, c) {
			if mode = cleanup.Enforce; !retry.Wait(ctx, pause, nil) {
				return ctx.Err()
			}
			alive, err := s.reconsider(ctx, &latest, c)
			if report.Halted = latest.doubt; err != nil || report.Halted != "" {
				return err
			}
			if alive {
				finding.State = Spared
				continue
			}
			pause = pace
		}

		callCtx, cancel := context.WithTimeout(ctx, callTimeout)
		outcome, err := s.cfg.Remover.Remove(callCtx, mode, hooks[c.hook], c.leftover)
		cancel()
		switch {
		case err != nil:
			finding.State, finding.Error = Failed, err.Error()
			t.failures[c.id()]++
			if failures++; failures == maxFailures {
				return fmt.Errorf("%d removals in a row failed, the last being %w", failures, err)
			}
		case outcome == cleanup.Removed:
			finding.State, failures = Removed, 0
		case outcome == cleanup.Stuck:
			finding.State = Stuck
		}
	}
	return nil
}

// reconsider is the last look before a removal. It renews a reading that has
// aged, and asks the Node cache, which costs no request.
func (s *Sweeper) reconsider(ctx context.Context, latest *reading, c candidate) (alive bool, err error) {
	if time.Since(latest.began) > freshFor {
		if *latest, err = s.read(ctx); err != nil {
			return false, err
		}
		if time.Since(latest.began) > freshFor {
			return false, fmt.Errorf("a read takes over %s, which is too slow to act on", freshFor)
		}
	}
	if !latest.confirms(c) || s.cfg.Cluster == nil {
		return !latest.confirms(c), nil
	}
	nodes, err := s.cfg.Cluster.Nodes()
	if err != nil {
		return false, fmt.Errorf("reading Nodes: %w", err)
	}
	if len(nodes.All()) == 0 {
		return false, errors.New("the Nodes have all vanished")
	}
	return census.ClaimsOf(s.cfg.Cloud.Naming, nodes).Cover(c.target) || awaited(c, nodes, latest.nodes), nil
}
