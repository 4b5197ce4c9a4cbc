package heat

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/nodegroups"
)

// Heat makes way for an update by cancelling the one that is running, and now and
// then the newer one too. A member that either was creating then fails. This file
// says what a resize has to wait for.

// booting returns the members whose boot a resize could cancel. One that has taken
// longer than BootTimeout is stuck, and is left out.
func (g *Group) booting(s *snapshot, members []nodegroups.Member) []string {
	var indices []string
	began := map[string]time.Time{}
	for _, m := range members {
		// Every update tries the failed members again.
		dueForRetry := m.State == nodegroups.Failed && s.rows[m.Key].Status.Failed() && s.stack.Status.InProgress()
		if m.State != nodegroups.Creating && !dueForRetry {
			continue
		}
		// A later update gives a stuck member no more time.
		since, known := g.bootBegan[m.Key]
		if !known {
			since = s.updateBegan()
		}
		began[m.Key] = since
		if time.Since(since) < g.config.BootTimeout {
			indices = append(indices, m.Key)
		}
	}
	g.bootBegan = began
	return indices
}

// finishing reports whether the last update is still at work, for up to Patience.
// Its members go on even after the stack has failed.
func (g *Group) finishing(s *snapshot) bool {
	inProgress := func(row resource) bool { return row.Status.InProgress() }
	atWork := s.stack.Status.InProgress() || slices.ContainsFunc(slices.Collect(maps.Values(s.rows)), inProgress)
	return atWork && time.Since(s.updateBegan()) < g.config.Patience
}

// updateBegan goes by Heat's time stamps, so that a restart prolongs no wait.
func (s *snapshot) updateBegan() time.Time {
	// A stack that was never updated has no stamp of its own.
	stamp := cmp.Or(s.stack.Updated, s.group.Updated)
	// Old releases leave out the zone, which is always UTC.
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if began, err := time.Parse(layout, stamp); err == nil {
			return began
		}
	}
	return time.Time{}
}
