package openstack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/event"
)

const guardEvery = 2 * time.Second

func (c *cleaner) guardIn(mode cleanup.Mode) {
	c.Guard = guard.Settings{Mode: mode, AlertInterval: guardEvery}
	c.Restart()
}

// kubernetes/cloud-provider-openstack#2699
func TestCleanupGuardRestoresWipedRulesAndNoMore(t *testing.T) {
	const health = "tcp 32000-32000 from " + nodeRange
	for provider, tc := range map[string]struct{ source, narrowed string }{
		"ovn":     {"203.0.113.0/24", "203.0.113.64/26"},
		"amphora": {nodeRange, nodeRange},
	} {
		t.Run(provider, func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) {
				s := c.newSite(t, nodeRange, "")
				shared := s.newBalancer("web", provider)
				node := s.boot("node", "192.0.2.11")
				tidyscale := s.cleaner(node.node("10.100.1.0/24"))
				web, narrowed, deleted := shared.expose("web", 80), shared.expose("narrowed", 81), shared.expose("deleted", 82)
				for i, e := range []*exposure{web, narrowed, deleted} {
					e.service.Spec.LoadBalancerSourceRanges, e.service.Spec.HealthCheckNodePort = []string{"203.0.113.0/24"}, 32000
					tidyscale.Cluster.SetService(e.service)
					e.addMembers(node).admit(32000, nodeRange)
					e.admit(30080+i, tc.source)()
					e.attachGroup(node)
				}

				tidyscale.guardIn(cleanup.Off)
				time.Sleep(5 * guardEvery)
				wantSet(t, "rules with the guard off", web.rules(), health)
				tidyscale.guardIn(cleanup.Report)
				tidyscale.Until("three reports", func() bool { return len(tidyscale.Events(event.BalancerFault)) >= 3 })
				time.Sleep(3 * guardEvery)
				wantSet(t, "rules with the guard reporting", web.rules(), health)

				narrowed.service.Spec.LoadBalancerSourceRanges = []string{"203.0.113.64/26"}
				tidyscale.Cluster.SetService(narrowed.service)
				tidyscale.Cluster.RemoveService("default", "deleted")
				tidyscale.guardIn(cleanup.Enforce)
				tidyscale.Until("the repairs", func() bool { return len(web.rules()) > 1 && len(narrowed.rules()) > 1 })
				time.Sleep(3 * guardEvery)

				wantSet(t, "rules", web.rules(), health, "tcp 30080-30080 from "+tc.source)
				wantSet(t, "rules of the narrowed Service", narrowed.rules(), health, "tcp 30081-30081 from "+tc.narrowed)
				wantSet(t, "rules of the deleted Service", deleted.rules(), health)
			})
		})
	}
}

func TestCleanupGuardAddsAMissingMemberToItsOwnPoolOnly(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		node := s.boot("node", "192.0.2.11")
		shared := s.newBalancer("web", "amphora")
		web, foreign := shared.expose("web", 80), shared.expose("foreign", 81)
		tidyscale := s.cleaner(node.node("10.100.1.0/24"))
		tidyscale.Cluster.SetService(web.service)

		tidyscale.guardIn(cleanup.Enforce)
		tidyscale.Until("the repair", func() bool { return len(tidyscale.Events(event.BalancerRepaired)) > 0 })

		wantSet(t, "members", web.members(), "192.0.2.11:30080")
		wantSet(t, "the other Service's members", foreign.members())
	})
}

func TestCleanupSweepRemovesOnlyWhatIsOursAndDead(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		node, stranger, dead := s.boot("node", "192.0.2.11"), s.boot("stranger", "192.0.2.12", "192.0.2.200"), host{ip: "192.0.2.13"}
		s.addRoute("10.100.1.0/24", node.ip)
		s.addRoute("10.100.2.0/24", stranger.ip)
		s.addRoute("10.100.4.0/24", "192.0.2.200")
		s.addRoute("192.168.50.0/24", dead.ip)
		c.newSite(t, "198.51.100.0/24", s.router).addRoute("10.100.5.0/24", "198.51.100.11")
		keptRoutes := s.routes()
		s.addRoute("10.100.3.0/24", dead.ip)
		shared := s.newBalancer("web", "amphora")
		web, foreign := shared.expose("web", 80).addMembers(node, dead), shared.expose("foreign", 81).addMembers(dead)
		tidyscale := s.cleaner(node.node("10.100.1.0/24"))
		tidyscale.Cluster.SetService(web.service)
		tidyscale.Start()
		pass := func(mode cleanup.Mode, want sweep.State) {
			t.Helper()
			report := must(tidyscale.Engine.Sweepers[0].Once(t.Context(), mode, sweep.CommandLimit))(t)
			if len(report.Findings) != 2 || slices.ContainsFunc(report.Findings, func(f sweep.Finding) bool { return f.State != want }) {
				t.Fatalf("want a route and a member, both %s; got %+v", want, report)
			}
		}

		pass(cleanup.Report, sweep.Found)
		pass(cleanup.Enforce, sweep.Removed)

		wantSet(t, "routes", s.routes(), keptRoutes...)
		wantSet(t, "members", web.members(), "192.0.2.11:30080")
		wantSet(t, "the other Service's members", foreign.members(), "192.0.2.13:30081")
	})
}
