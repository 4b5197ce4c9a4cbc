package sweep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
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

// remove hands dead, which lines up with the report's Findings, to the Remover.
func (s *Sweeper) remove(ctx context.Context, t terms, latest reading, dead []candidate, report *Report) error {
	hooks := map[string]cleanup.Hook{cleanup.RoutesHook: cleanup.Routes(s.cfg.Cloud), cleanup.BackendsHook: cleanup.Backends(s.cfg.Cloud)}
	var (
		pause    time.Duration
		failures int
	)
	for i, c := range dead {
		finding, mode := &report.Findings[i], cleanup.Report
		if s.enforces(t, c) {
			if !retry.Wait(ctx, pause, nil) {
				return ctx.Err()
			}
			alive, err := s.reconsider(ctx, &latest, c)
			report.Halted = latest.doubt
			if err != nil || report.Halted != "" {
				return err
			}
			if alive {
				finding.State = Spared
				continue
			}
			mode, pause = cleanup.Enforce, pace
		}

		claimed := func() (bool, error) { return s.claimed(latest, c) }
		callCtx, cancel := context.WithTimeout(precondition.Unless(ctx, claimed), callTimeout)
		outcome, err := s.cfg.Remover.Remove(callCtx, mode, hooks[c.hook], c.leftover)
		cancel()
		switch {
		case errors.Is(err, precondition.ErrWithdrawn):
			finding.State = Spared
		case err != nil:
			finding.State, finding.Error = Failed, err.Error()
			t.failures[c.id()]++
			failures++
			if failures == maxFailures {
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

// reconsider looks again before a removal, and renews a reading that has aged.
func (s *Sweeper) reconsider(ctx context.Context, latest *reading, c candidate) (alive bool, err error) {
	if time.Since(latest.began) > freshFor {
		*latest, err = s.read(ctx)
		if err != nil {
			return false, err
		}
		if time.Since(latest.began) > freshFor {
			return false, fmt.Errorf("a read takes over %s, which is too slow to act on", freshFor)
		}
	}
	if !latest.confirms(c) {
		return true, nil
	}
	return s.claimed(*latest, c)
}

// claimed asks the Node cache, which costs no request, whether a Node has come
// to use c since the reading.
func (s *Sweeper) claimed(latest reading, c candidate) (bool, error) {
	if s.cfg.Cluster == nil {
		return false, nil
	}
	nodes, err := s.cfg.Cluster.Nodes()
	if err != nil {
		return false, fmt.Errorf("reading Nodes: %w", err)
	}
	if len(nodes.All()) == 0 {
		return false, errors.New("the Nodes have all vanished")
	}
	if c.inherited {
		return nodes.HavePodRange(c.leftover.Route.Destination), nil
	}
	return c.target.NeededBy(nodes, s.cfg.Cloud.Naming) || awaited(c, nodes, latest.nodes), nil
}
