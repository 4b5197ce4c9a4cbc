package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// onEachChange runs a test for a creation and for a deletion, and then checks
// that the change has happened exactly once.
func onEachChange(t *testing.T, test func(*group, nodegroups.Change) *group) {
	for _, kind := range []string{"creation", "deletion"} {
		t.Run(kind, func(t *testing.T) {
			onEach(t, drivers, usual, func(s *stage) {
				g := s.group()
				change := removal(3, g.settle(3)[1])
				if kind == "creation" {
					change = g.growth(3, 1)
				}
				test(g, change).settle(change.Size)
				s.happened(len(change.Create), memberIDs(change.Delete)...)
			})
		})
	}
}

func TestRepeatingAChangeDoesNoFurtherHarm(t *testing.T) {
	onEachChange(t, func(g *group, change nodegroups.Change) *group {
		repeat := func() {
			if err := g.apply(change); !fault.Is(err, fault.TryLater) {
				g.must(err)
			}
		}
		g.must(g.apply(change))
		repeat()
		g = g.restarted()
		repeat()
		g.settle(change.Size)
		repeat()
		return g
	})
}

func TestAWriteWithNoReplyHappensOnce(t *testing.T) {
	for name, mishap := range mishaps {
		for _, c := range []struct{ delivered, restart bool }{{false, false}, {true, false}, {true, true}} {
			t.Run(fmt.Sprintf("%s/%+v", name, c), func(t *testing.T) {
				onEachChange(t, func(g *group, change nodegroups.Change) *group {
					mishap.Delivered = c.delivered
					g.spoilNextWrite(mishap)
					// A driver may read again and find that the write was made.
					if err := g.apply(change); !fault.Is(err, fault.OutcomeUnknown) && (err != nil || !c.delivered) {
						g.Errorf("got %v (%s), want an unknown outcome", err, fault.ClassOf(err))
					}
					if g.writes() != 1 {
						g.Errorf("%d writes, want one and no replay", g.writes())
					}
					if c.restart {
						g = g.restarted()
					}
					g.insist(change)
					return g
				})
			})
		}
	}
}

func TestAnObservationIsWholeOrAnError(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		s.spoilEachRead(func() {
			spec, err := s.spec(subject)
			if err != nil {
				return
			}
			observation, err := spec.Driver.Observe(s.Context())
			if err != nil {
				return
			}
			running := slices.DeleteFunc(observation.Members, func(m nodegroups.Member) bool { return m.State != nodegroups.Running })
			s.same("running members", memberIDs(running), ids(s.servers(subject)))
		})
	})
}

func TestAShortageIsReportedAsOne(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		old := g.settle(3)
		s.world.SoldOut(true)
		if err := g.apply(g.growth(3, 1)); !fault.Is(err, fault.OutOfResources) {
			s.must(err)
			var failed nodegroups.Member
			s.eventually("a member that is out of resources", func() bool {
				observation := g.observe()
				i := slices.IndexFunc(observation.Members, func(m nodegroups.Member) bool {
					return m.State == nodegroups.Failed && m.Failure.OutOfResources
				})
				if i >= 0 {
					failed = observation.Members[i]
				}
				return i >= 0 && !observation.Busy
			})
			g.insist(removal(4, failed))
		}
		s.same("members", memberIDs(g.settle(3)), memberIDs(old))
	})
}

func TestAMachineThatCannotBeDeletedIsReported(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		victim := g.settle(3)[1]
		if !s.world.Protect(victim.ID) {
			s.Skip("this cloud protects no machines")
		}
		if err := g.apply(removal(3, victim)); !fault.Is(err, fault.Permanent) {
			s.must(err)
			s.eventually("word of the failure", func() bool {
				observation := g.observe()
				return observation.Trouble != "" ||
					slices.ContainsFunc(observation.Members, func(m nodegroups.Member) bool { return m.ID == victim.ID && m.Failure != nil })
			})
		}
		s.happened(0)
	})
}

func TestAWrongSecretIsDeniedAndNotShown(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		const mark = "0ff1ce"
		s.openWith(func(secret string) string {
			if secret == "" {
				return ""
			}
			return mark + secret[min(len(mark), len(secret)):]
		})
		start := time.Now()
		spec, err := s.spec(subject)
		if err == nil {
			_, err = spec.Driver.Observe(s.Context())
		}
		if !fault.IsDenied(err) || strings.Contains(err.Error(), mark) || time.Since(start) > time.Minute {
			s.Errorf("after %v: %v (%s)", time.Since(start), err, fault.ClassOf(err))
		}
	})
}
