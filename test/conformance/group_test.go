package conformance

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// group drives the subject's driver as the core would, and holds each of its
// observations to the rules.
type group struct {
	*stage
	driver nodegroups.Driver
}

func (s *stage) spec(name string) (nodegroups.Spec, error) {
	specs, err := s.account.Source.Groups(s.Context())
	for _, spec := range specs {
		if spec.ID == s.world.GroupID(name) {
			return spec, nil
		}
	}
	if err == nil {
		s.Fatalf("group %s is not listed, and no error says why", name)
	}
	return nodegroups.Spec{}, err
}

func (s *stage) group() *group {
	s.Helper()
	spec, err := s.spec(subject)
	s.must(err)
	return &group{stage: s, driver: spec.Driver}
}

// restarted returns the group as a new process has it.
func (g *group) restarted() *group {
	g.restart()
	return g.group()
}

func (g *group) observe() nodegroups.Observation {
	g.Helper()
	var observation nodegroups.Observation
	g.eventually("an observation", func() bool {
		var err error
		observation, err = g.driver.Observe(g.Context())
		if !fault.Is(err, fault.TryLater) {
			g.must(err)
		}
		return err == nil
	})
	keys, machines := map[string]bool{}, map[string]bool{}
	for _, m := range observation.Members {
		id, parsed := g.account.Cloud.Naming.Parse(m.ProviderID)
		switch {
		case m.Key == "" || keys[m.Key] || m.ID != "" && machines[m.ID]:
			g.Fatalf("member %+v lacks a key or a machine of its own", m)
		case m.ID != "" && (!parsed || id != m.ID):
			g.Fatalf("the provider ID of member %+v does not name its machine", m)
		case m.State == nodegroups.Failed && (m.Failure == nil || m.Failure.Code == "" || m.Failure.Message == ""):
			g.Fatalf("member %+v has failed without a code and a message", m)
		}
		keys[m.Key], machines[m.ID] = true, true
	}
	return observation
}

func live(observation nodegroups.Observation) []nodegroups.Member {
	return slices.DeleteFunc(slices.Clone(observation.Members), func(m nodegroups.Member) bool { return m.State == nodegroups.Deleting })
}

func memberIDs(members []nodegroups.Member) []string {
	return each(members, func(m nodegroups.Member) string { return m.ID })
}

// settle waits until the group has that many members, all running, and checks
// them against the world.
func (g *group) settle(size int) []nodegroups.Member {
	g.Helper()
	var members []nodegroups.Member
	g.eventually(fmt.Sprintf("%d running members", size), func() bool {
		observation := g.observe()
		members = observation.Members
		running := 0
		for _, m := range members {
			switch m.State {
			case nodegroups.Running:
				running++
			case nodegroups.Stopped:
				g.must(g.apply(nodegroups.Change{From: size, Size: size, Create: []string{m.Key}}))
			}
		}
		// A driver that has just started need not know of a machine on its way out.
		return !observation.Busy && running == size && len(members) == size && len(g.servers(subject)) == size
	})
	g.same("members", memberIDs(members), ids(g.servers(subject)))
	return members
}

func (g *group) growth(from, by int) nodegroups.Change {
	change := nodegroups.Change{From: from, Size: from + by}
	for i := range by {
		name := fmt.Sprint("unread-", i)
		if namer, ok := g.driver.(nodegroups.Namer); ok {
			name = namer.NewName()
		}
		change.Create = append(change.Create, name)
	}
	return change
}

func removal(from int, victims ...nodegroups.Member) nodegroups.Change {
	return nodegroups.Change{From: from, Size: from - len(victims), Delete: victims}
}

// apply unwraps a Partial, so that the error has the class of a part.
func (g *group) apply(change nodegroups.Change) error {
	err := g.driver.Apply(g.Context(), change)
	partial, ok := errors.AsType[nodegroups.Partial](err)
	if !ok {
		return err
	}
	for key, part := range partial {
		if slices.Contains(change.Create, key) || slices.ContainsFunc(change.Delete, func(m nodegroups.Member) bool { return m.Key == key }) {
			return part
		}
	}
	g.Fatalf("a Partial names no part of the change: %v", err)
	return nil
}

// insist reads the group and applies a change, until a read shows it.
func (g *group) insist(change nodegroups.Change) {
	g.Helper()
	g.eventually("the change to show", func() bool {
		observation := g.observe()
		if len(live(observation)) == change.Size {
			return true
		}
		if !observation.Busy {
			if err := g.apply(change); !fault.Is(err, fault.TryLater) {
				g.must(err)
			}
		}
		return false
	})
}

func memberOf(server sim.Server) nodegroups.Member {
	member := nodegroups.Member{Key: server.Key, ProviderID: server.ProviderID}
	member.ID, member.Name = server.ID, server.Name
	return member
}
