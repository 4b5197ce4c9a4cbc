package conformance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestOpeningMakesNoRequest(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		if requests := s.wire.Requests(); len(requests) > 0 {
			s.Errorf("requests: %v", requests)
		}
	})
}

func TestEachNodeResolvesToItsOwnMember(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		members := s.group().settle(3)
		index := machine.NewIndex(s.account.Cloud.Naming)
		for _, m := range members {
			index.Add(m.Machine)
		}
		for _, server := range s.world.Servers() {
			for _, providerID := range []string{server.ProviderID, "", "k3s://" + server.Name} {
				match, err := index.Find(&machine.Node{Name: server.Name, ProviderID: providerID, SystemUUID: server.SystemUUID})
				if ours := server.Group == subject; ours != (err == nil) {
					s.Errorf("%s of group %s, with provider ID %q: error %v", server.Name, server.Group, providerID, err)
				} else if m := members[match.Position]; ours && (m.ID != server.ID || m.Key != server.Key) {
					s.Errorf("%s, with provider ID %q, resolves to %+v", server.Name, providerID, m)
				}
			}
		}
		if s.writes() > 0 {
			s.Error("observing made a write")
		}
	})
}

func TestGrowingAddsThatManyAndKeepsTheRest(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		g.settle(3)
		change := g.growth(3, 2)
		s.must(g.apply(change))
		if observation := g.observe(); len(live(observation)) != 5 && !observation.Busy {
			s.Errorf("the next observation neither shows the change nor is Busy: %+v", observation)
		}
		members := g.settle(5)
		if _, named := g.driver.(nodegroups.Namer); named {
			for _, name := range change.Create {
				if !slices.ContainsFunc(members, func(m nodegroups.Member) bool { return m.Key == name }) {
					s.Errorf("no member has the key %s", name)
				}
			}
		}
		s.happened(2)
	})
}

func TestOnlyTheNamedMachinesAreDeleted(t *testing.T) {
	for _, positions := range [][]int{{0}, {1}, {2}, {0, 2}} {
		t.Run(fmt.Sprint(positions), func(t *testing.T) {
			onEach(t, drivers, usual, func(s *stage) {
				g := s.group()
				members := g.settle(3)
				victims := each(positions, func(i int) nodegroups.Member { return members[i] })
				s.must(g.apply(removal(3, victims...)))
				g.settle(3 - len(victims))
				s.happened(0, memberIDs(victims)...)
			})
		})
	}
}

func TestAnEarlierDeletionDoesNotDisturbLaterChanges(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		members := g.settle(3)
		s.must(g.apply(removal(3, members[1])))
		g.settle(2)
		g = g.restarted()
		g.insist(g.growth(2, 1))
		g.settle(3)
		g.insist(removal(3, members[0]))
		g.settle(2)
		s.happened(1, members[0].ID, members[1].ID)
	})
}

func TestAVictimIsAMemberForAsLongAsItExists(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		victim := g.settle(3)[1]
		s.must(g.apply(removal(3, victim)))
		for start := time.Now(); slices.Contains(memberIDs(g.observe().Members), victim.ID); time.Sleep(2 * time.Second) {
			if time.Since(start) > patience {
				s.Fatal("the victim never left")
			}
		}
		if s.exists(victim.ID) {
			s.Error("the victim is absent from the observation while its machine exists")
		}
	})
}

func TestAMemberThatIsStillBeingMadeCanBeDeleted(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		old := memberIDs(g.settle(3))
		g.insist(g.growth(3, 1))
		s.eventually("the new member to go", func() bool {
			observation := g.observe()
			members := live(observation)
			i := slices.IndexFunc(members, func(m nodegroups.Member) bool { return !slices.Contains(old, m.ID) })
			if i >= 0 && !observation.Busy {
				if err := g.apply(removal(4, members[i])); !fault.Is(err, fault.TryLater) {
					s.must(err)
				}
			}
			return i < 0
		})
		s.same("members", memberIDs(g.settle(3)), old)
	})
}

func TestAVictimThatIsNotWhatItsKeyHoldsIsSpared(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		victim, foreign := g.settle(3)[1], memberOf(s.servers(bystander)[0])
		victim.ID, victim.ProviderID = foreign.ID, foreign.ProviderID
		if err := g.apply(removal(3, victim)); err == nil {
			s.Error("a key that holds another machine was accepted")
		}
		// Refusing it and finding nothing to do are both right.
		_ = g.apply(removal(3, foreign))
		s.happened(0)
	})
}

func TestAChangePlannedOnAnotherSizeIsNotSent(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		if _, named := g.driver.(nodegroups.Namer); named {
			s.Skip("a Namer sends no size")
		}
		members := g.settle(3)
		for range 2 {
			s.world.Grow(subject)
			time.Sleep(patience)
		}
		for _, change := range []nodegroups.Change{g.growth(3, 1), removal(3, members[1])} {
			if err := g.apply(change); !fault.Is(err, fault.TryLater) {
				s.Errorf("change to size %d: got %v, want an error to try later", change.Size, err)
			}
		}
		s.happened(2)
	})
}

func TestChangesFromOutsideAreSeen(t *testing.T) {
	onEach(t, drivers, usual, func(s *stage) {
		g := s.group()
		g.settle(3)
		s.world.Grow(subject)
		lost := g.settle(4)[0]
		s.world.Destroy(lost.ID)
		s.eventually("the machine to be absent or failed", func() bool {
			return !slices.ContainsFunc(g.observe().Members, func(m nodegroups.Member) bool { return m.ID == lost.ID && m.State != nodegroups.Failed })
		})
		s.happened(1, lost.ID)
	})
}

func TestAnEmptiedGroupHasATemplateAndGrowsAgain(t *testing.T) {
	layout := sim.Layout{Groups: []sim.Group{{Name: subject, Max: 9, Size: 1}, usual.Groups[1]}}
	onEach(t, drivers, layout, func(s *stage) {
		g := s.group()
		last := g.settle(1)[0]
		s.must(g.apply(removal(1, last)))
		g.settle(0)

		g = g.restarted()
		template, err := g.driver.Template(s.Context())
		s.must(err)
		memory := template.Capacity.Memory().Value()
		if template.Capacity.Cpu().Value() != 2 || memory >= 4<<30 || memory < 3<<30 {
			s.Errorf("capacity %v, want 2 CPUs and what a kernel leaves of 4 GiB", template.Capacity)
		}

		g.insist(g.growth(0, 1))
		g.settle(1)
		for key, value := range s.servers(subject)[0].Labels {
			if promised, ok := template.Labels[key]; ok && promised != value || !ok && key == corev1.LabelInstanceTypeStable {
				s.Errorf("label %s: the template says %q, the Node %q", key, promised, value)
			}
		}
		s.happened(1, last.ID)
	})
}
