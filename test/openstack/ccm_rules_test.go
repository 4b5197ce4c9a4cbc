package openstack_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/event"
)

func (s *scene) isWiped() bool { return len(nodePortRules(s.rules())) == 0 }

// shrink has the autoscaler remove a server, and waits until its Node is gone.
func (s *scene) shrink(leaver server) {
	s.t.Helper()
	s.scaleDown(leaver)
	s.await("the Node is gone", func() bool { return s.node(leaver.Name) == nil })
}

// kubernetes/cloud-provider-openstack#2699
func TestOCCMWipesTheRulesAfterAScaleDownUnlessTheGuardEnforces(t *testing.T) {
	besideOCCM(t, 2, 0, func(t *testing.T, s *scene) {
		s.guard(cleanup.Off)
		s.wantRules(customers)
		s.shrink(s.workers.servers()[1])
		s.await("the rule is wiped", s.isWiped)
		s.linger()
		s.wantRules()

		s.guard(cleanup.Report)
		s.await("the Warning", func() bool { return s.outageWarnings() > 0 })
		saysHowToEnforce := func(e event.Event) bool {
			return strings.HasPrefix(e.Message, blocked) && strings.Contains(e.Message, customers) && strings.Contains(e.Message, "enforce")
		}
		if !slices.ContainsFunc(s.events(), saysHowToEnforce) {
			t.Errorf("no Warning names the rule and the setting that would restore it: %+v", s.events())
		}
		s.wantDoctor(customers)
		s.wantRules()

		s.guard(cleanup.Enforce)
		s.await("the rule is back", func() bool { return !s.isWiped() })
		s.wantRules(customers)
		s.wantDoctor("")
	})
}

func TestBesideOCCMTheRulesAreNeverOutDuringAScaleDown(t *testing.T) {
	besideOCCM(t, 2, 0, func(t *testing.T, s *scene) {
		s.guard(cleanup.Enforce)
		rule := s.watchRule()
		neverOut := func(when string) {
			t.Helper()
			if ended, out := rule.state(); len(ended) > 0 || out || s.outageWarnings() > 0 {
				t.Fatalf("%s: the rule was out for %v, out now is %v, and there are %d Warnings", when, ended, out, s.outageWarnings())
			}
		}
		spared, leaver := s.workers.servers()[0], s.workers.servers()[1]

		s.setTaint(spared.Name, true)
		s.settle()
		s.setTaint(spared.Name, false)
		s.settle()
		neverOut("after a drain that was called off")

		s.shrink(leaver)
		s.settle()
		s.linger()
		neverOut("after a scale-down")
		s.wantRules(customers)
		s.wantDoctor("")
	})
}

func TestBesideOCCMNeitherAnEarlyDetachNorAWayBackCostsARule(t *testing.T) {
	besideOCCM(t, 2, 0, func(t *testing.T, s *scene) {
		rule, node := s.watchRule(), s.node(s.workers.servers()[0].Name)
		for _, mode := range []cleanup.Mode{cleanup.Report, cleanup.Enforce} {
			s.guard(mode)
			for _, step := range []struct {
				what    string
				tainted bool
				limit   time.Duration
			}{{"the Node was out", true, 10 * time.Second}, {"it was back", false, 15 * time.Second}} {
				began := time.Now()
				s.setTaint(node.Name, step.tainted)
				s.await(step.what, func() bool { return (s.memberOf(node) == nil) == step.tainted })
				s.wantWithin(step.limit, time.Since(began), step.what)
				s.linger()
			}
			if ended, out := rule.state(); len(ended) > 0 || out || s.memberOf(node) == nil {
				t.Fatalf("with the guard in %s, the rule was out for %v, out now is %v, and the members are %v", mode, ended, out, s.members())
			}
		}
	})
}

func TestBesideOCCMTheRulesAreBackSoonAfterAnyOtherWipe(t *testing.T) {
	besideOCCM(t, 1, 0, func(t *testing.T, s *scene) {
		s.guard(cleanup.Enforce)
		rule, node := s.watchRule(), s.workers.servers()[0].Name
		for i, wipe := range []struct {
			name  string
			cause func()
		}{
			{"a scale-up", func() { s.grow() }},
			{"setting the exclusion label", func() { s.setExcluded(node, true) }},
			{"a deletion by hand", s.wipeByHand},
			{"removing the label, with OCCM killed at the wipe", func() {
				before, _ := rule.state()
				s.setExcluded(node, false)
				s.await("the wipe", func() bool {
					ended, out := rule.state()
					return out || len(ended) > len(before)
				})
				s.killOCCM()
			}},
			{"a deletion by hand, with OCCM dead", s.wipeByHand},
		} {
			warned := s.outageWarnings()
			wipe.cause()
			s.await("the rule is wiped and back after "+wipe.name, func() bool {
				ended, _ := rule.state()
				return len(ended) > i
			})
			s.settle()
			ended, out := rule.state()
			if len(ended) != i+1 || out {
				t.Fatalf("after %s: the outages so far are %v, and out now is %v", wipe.name, ended, out)
			}
			s.wantWithin(ruleRepairTime, ended[i], "the rule was out after "+wipe.name)
			s.wantRules(customers)
			if got := s.outageWarnings() - warned; got != 1 {
				t.Errorf("%s has %d Warnings of its own", wipe.name, got)
			}
		}
	})
}

func TestBesideADeadOCCMOnlyWhatTheServiceNowAsksForComesBack(t *testing.T) {
	const narrowed = "203.0.113.64/26"
	besideOCCM(t, 1, 0, func(_ *testing.T, s *scene) {
		s.guard(cleanup.Enforce)
		s.killOCCM()
		wide := nodePortRules(s.rules())[0]
		s.setSourceRange(narrowed)
		s.neutron.remove("security-group-rules/" + wide.ID)
		s.await("a rule is back", func() bool { return !s.isWiped() })
		s.linger()
		s.wantRules(narrowed)

		s.deleteService()
		s.wipeByHand()
		s.linger()
		s.wantRules()
	})
}
