package openstack_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidyscale/tidyscale/cleanup"
)

// kubernetes/cloud-provider-openstack#2058
func TestBesideADeadOCCMANewNodeBecomesAMemberBehindAnOpenPort(t *testing.T) {
	besideOCCM(t, 1, 0, func(t *testing.T, s *scene) {
		s.guard(cleanup.Enforce)
		s.killOCCM()
		node := s.grow()
		registered, ownGroups := time.Now(), s.portOf(node).Groups
		s.await("the new Node is a member", func() bool { return s.memberOf(node) != nil })
		s.wantWithin(memberRepairTime, time.Since(registered), "the new Node was no member")
		wantSet(t, "the new port's groups", s.portOf(node).Groups, append(ownGroups, s.groupID)...)

		// OCCM finds nothing to change.
		s.settle()
		added := s.members()
		s.startOCCM(true)
		s.linger()
		if diff := cmp.Diff(added, s.members(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Errorf("OCCM changed the members (-before +after):\n%s", diff)
		}
	})
}

func TestBesideADeadOCCMAMembersClosedPortIsReportedAndOpened(t *testing.T) {
	besideOCCM(t, 1, 0, func(t *testing.T, s *scene) {
		s.killOCCM()
		node := s.node(s.workers.servers()[0].Name)
		before := s.portOf(node)
		others := slices.DeleteFunc(slices.Clone(before.Groups), func(id string) bool { return id == s.groupID })
		s.neutron.put("ports/"+before.ID, object{"port": object{"security_groups": others}})

		s.guard(cleanup.Report)
		s.await("the Warning", func() bool { return s.outageWarnings() > 0 })
		s.wantDoctor(node.Name)
		if s.isOpen(node) {
			t.Error("a reporting guard opened the port")
		}

		s.guard(cleanup.Enforce)
		s.await("the port is open", func() bool { return s.isOpen(node) })
		wantSet(t, "the port's groups", s.portOf(node).Groups, before.Groups...)
		s.wantDoctor("")
	})
}

func TestAMemberThatTheGuardAddsIsLikeOCCMsOwn(t *testing.T) {
	besideOCCM(t, 1, 0, func(t *testing.T, s *scene) {
		node := s.node(s.workers.servers()[0].Name)
		replace := func(old *member, act func()) (replacement *member) {
			s.removeMember(old)
			act()
			s.await("the member is back", func() bool {
				replacement = s.memberOf(node)
				return replacement != nil && replacement.ID != old.ID
			})
			s.settle()
			return replacement
		}
		for _, serial := range []bool{true, false} {
			s.guard(cleanup.Off)
			s.killOCCM()
			own := replace(s.memberOf(node), func() { s.startOCCM(serial) })
			s.killOCCM()
			ours := replace(own, func() { s.guard(cleanup.Enforce) })
			if diff := cmp.Diff(own, ours, cmpopts.IgnoreFields(member{}, "ID"), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
				t.Errorf("with serial calls %v (-OCCM's +ours):\n%s", serial, diff)
			}
		}
	})
}
