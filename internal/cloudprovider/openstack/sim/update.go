package openstacksim

import (
	"maps"
	"slices"
	"strings"
)

const noImage = ".properties.image: Error validating value 'fcos': No images matching {'name': 'fcos'}."

// update stores the parameters at once. The group hears of them only if no
// newer update comes first.
func (c *Cloud) update(s *stack, parameters map[string]string) {
	if c.faults.Cancel == CancelOnArrival && s.group.inProgress() {
		s.fail("Stack UPDATE cancelled")
		return
	}
	maps.Copy(s.Parameters, parameters)
	s.state = state{"UPDATE_IN_PROGRESS", "Stack UPDATE started", c.now}
	s.traversal++
	traversal, way := s.traversal, 0.5
	if _, hasMasters := s.neighbours[mastersResource]; hasMasters {
		way = 1.8
	}
	c.after(way, func() {
		switch {
		case s.traversal != traversal:
		case c.faults.FailEarly:
			s.end("FAILED", "Resource UPDATE failed: resources.network: Service Unavailable (HTTP 503)")
		default:
			c.updateGroup(s, traversal)
		}
	})
}

// CancelUpdates is `openstack stack cancel --no-rollback` on each stack that is
// being updated. It reports whether there was one.
func (c *Cloud) CancelUpdates() (cancelled bool) {
	defer c.lock()()
	for _, s := range c.stacks {
		if s.inProgress() {
			s.traversal++
			s.end("FAILED", "Stack UPDATE cancelled")
			cancelled = true
		}
	}
	return cancelled
}

// updateGroup writes the skip list, and a moment later changes the members.
//
// Heat makes way for an update by cancelling the one that holds the group, and
// with it the members' own stacks. Then it triggers the interrupted resources
// again. One that the newer update has triggered as well takes itself for a
// rival, and so cancels that update too. A member that outlives a failed update
// is in the way just the same.
func (c *Cloud) updateGroup(s *stack, traversal int) {
	cancellation := NoCancellation
	if s.group.inProgress() || s.hasBusyMember() {
		cancellation = c.faults.Cancel
	}
	if cancellation != NoCancellation {
		s.cancelMembers("")
	}
	s.group = state{"UPDATE_IN_PROGRESS", "state changed", c.now}
	s.updateSkipList()
	names := s.names()
	c.after(0.1, func() {
		if c.faults.ImageRetired && len(names) > 0 && s.memberType() == serverType {
			s.fail("Property error: resources[" + names[0] + "]" + noImage)
			return
		}
		s.wanted, s.reached = names, traversal
		if cancellation == CancelAtGroup {
			s.fail("Stack UPDATE cancelled")
			return
		}
		c.converge(s)
		if cancellation == CancelAtMembers {
			c.after(0.2, func() { c.settle(s, s.cancelMembers("UPDATE")) })
		}
	})
}

func (s *stack) hasBusyMember() bool { return slices.ContainsFunc(s.members, (*member).inProgress) }

// cancelMembers fails the members that are in the midst of an action, or of any,
// and returns one of them. A bare server has no stack of its own to cancel.
func (s *stack) cancelMembers(action string) (cancelled *member) {
	for _, m := range s.members {
		if m.inProgress() && strings.HasPrefix(m.status, action) && s.memberType() != serverType {
			m.end("FAILED", "resources["+m.index+"]: Stack "+m.action()+" cancelled")
			cancelled = m
		}
	}
	return cancelled
}

func (s *stack) fail(reason string) {
	s.group.end("FAILED", "resources."+s.Resource+": "+reason)
	s.end("FAILED", "Resource UPDATE failed: "+s.group.reason)
}

// updateSkipList takes an index that exists or is already listed, or a
// member's exact reference. It drops anything else without a word.
func (s *stack) updateSkipList() {
	properties := s.template.Resources[s.Resource].Properties
	var skipped []string
	if s.resolve(properties.Mode) != "update" {
		skipped = slices.Clone(s.skipped)
	}
	for _, policy := range properties.Policies {
		for name := range strings.SplitSeq(s.resolve(policy.List), ",") {
			if slices.Contains(s.skipped, name) || s.member(name) != nil {
				skipped = append(skipped, name)
			} else if i := slices.IndexFunc(s.wanted, func(index string) bool { return s.ref(index) == name }); i >= 0 {
				skipped = append(skipped, s.wanted[i])
			}
		}
	}
	slices.Sort(skipped)
	s.skipped = slices.Compact(skipped)
}

func (c *Cloud) converge(s *stack) {
	for _, m := range slices.Clone(s.members) {
		if !slices.Contains(s.wanted, m.index) {
			c.deleteMember(s, m)
		}
	}
	for _, index := range s.wanted {
		c.ensureMember(s, index)
	}
	c.settle(s, nil)
}

// settle ends the update at the first failure, or when every member is done.
// Members go on with what they have begun even after the stack has failed.
func (c *Cloud) settle(s *stack, failed *member) {
	switch {
	case !s.inProgress() || s.reached != s.traversal:
	case failed != nil:
		s.fail("Resource " + failed.action() + " failed: " + failed.reason)
	case !s.hasBusyMember():
		s.members = slices.DeleteFunc(s.members, func(m *member) bool { return m.status == "DELETE_COMPLETE" })
		s.group.end("COMPLETE", "state changed")
		s.end("COMPLETE", "Stack UPDATE completed successfully")
	}
}
