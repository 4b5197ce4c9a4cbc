package openstack_test

import (
	"context"
	"net/netip"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

const (
	nodeRange = "192.0.2.0/24"
	podRange  = "10.100.0.0/16"
)

// cleaner is tidyscale with no node groups, no sweep, no guard, and no
// controller manager beside it.
type cleaner struct {
	*rig.Rig
	site   *site
	listed atomic.Bool
}

type spiedMachines struct {
	cleanup.Machines
	listed *atomic.Bool
}

func (m spiedMachines) List(ctx context.Context) ([]machine.Machine, error) {
	machines, err := m.Machines.List(ctx)
	m.listed.Store(err == nil)
	return machines, err
}

func (s *site) cleaner(nodes ...machine.Node) *cleaner {
	c, config := &cleaner{site: s}, s.Settings(s.t)
	config.Routers = []string{s.router}
	options := rig.Options{
		Settings: config,
		Policy:   cleanup.Policy{PodCIDRs: []netip.Prefix{netip.MustParsePrefix(podRange)}, RecheckAfter: time.Second},
		Adapt:    func(a *cloudprovider.Account) { a.Cloud.Machines = spiedMachines{a.Cloud.Machines, &c.listed} },
	}
	options.Sweep.Mode, options.Guard.Mode = cleanup.Off, cleanup.Off
	if s.Sim != nil {
		options.Wire = sim.NewWire(s.Sim)
	}
	c.Rig = rig.Prepare(s.t, options)
	for _, node := range nodes {
		c.Cluster.Add(node)
	}
	return c
}

// start returns once tidyscale knows each Node's server.
func (c *cleaner) start() *cleaner {
	c.Start()
	c.Until("the servers to be listed", c.listed.Load)
	time.Sleep(c.Tick)
	return c
}

// loseNode deletes a Node, and returns once that is in the journal.
func (c *cleaner) loseNode(h host) {
	c.Cluster.Remove(h.Name)
	c.Until("the Node to be missed", func() bool { return len(c.Engine.Status().Cleanup[0].Work) > 0 })
}

func (c *cleaner) finish() {
	c.site.t.Helper()
	c.Until("the departure", func() bool { return len(c.Events(event.NodeDeparted)) > 0 })
	c.SettleFully()
	for _, e := range c.Events(event.CleanupFailed, event.LeftoverStuck) {
		c.site.t.Errorf("%s: %s", e.Reason, e.Message)
	}
}

// depart is a deletion by some other tool.
func (c *cleaner) depart(h host) {
	c.site.t.Helper()
	c.site.destroy(h)
	c.Cluster.Remove(h.Name)
	c.finish()
}

func TestCleanupTakesRoutesPairsAndMembersAndLeavesForeignOnes(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		leaving := s.boot("leaving", "192.0.2.11", podRange, "10.100.1.0/24")
		staying := s.boot("staying", "192.0.2.12", podRange, "10.100.2.0/24", "10.100.1.0/24", "10.100.1.7", "192.0.2.200")
		stranger := s.boot("stranger", "192.0.2.13", "10.100.1.0/24")
		s.addRoute("10.100.1.0/24", leaving.ip)
		s.addRoute("10.100.1.129/25", leaving.ip)
		s.addRoute("10.100.2.0/24", staying.ip)
		s.addRoute("192.168.50.0/24", leaving.ip)
		web := s.newBalancer("web", "amphora").expose("web", 80).addMembers(leaving, staying, stranger)

		s.cleaner(leaving.node("10.100.1.0/24"), staying.node("10.100.2.0/24")).start().depart(leaving)

		wantSet(t, "routes", s.routes(), "10.100.2.0/24 via 192.0.2.12", "192.168.50.0/24 via 192.0.2.11")
		wantSet(t, "members", web.members(), "192.0.2.12:30080", "192.0.2.13:30080")
		wantSet(t, "the other Node's pairs", s.pairs(staying), podRange, "10.100.2.0/24", "192.0.2.200")
		wantSet(t, "the stranger's pairs", s.pairs(stranger), "10.100.1.0/24")
	})
}

// kubernetes/kubernetes#56258
func TestCleanupKeepsTheLiveRouteToAnInheritedPodCIDR(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		old, heir := s.boot("old", "192.0.2.11"), s.boot("heir", "192.0.2.12", "10.100.1.0/24")
		s.addRoute("10.100.1.0/24", old.ip)
		s.addRoute("10.100.1.0/24", heir.ip)

		s.cleaner(old.node("10.100.1.0/24"), heir.node("10.100.1.0/24")).start().depart(old)

		wantSet(t, "routes", s.routes(), "10.100.1.0/24 via 192.0.2.12")
		wantSet(t, "pairs", s.pairs(heir), "10.100.1.0/24")
	})
}

// kubernetes/cloud-provider-openstack#3128
func TestCleanupLeavesAnotherClustersRoutesOnASharedRouter(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		leaving := s.boot("leaving", "192.0.2.11")
		s.addRoute("10.100.1.0/24", leaving.ip)
		c.newSite(t, "198.51.100.0/24", s.router).addRoute("10.100.1.0/24", "198.51.100.11")

		s.cleaner(leaving.node("10.100.1.0/24")).start().depart(leaving)

		wantSet(t, "routes", s.routes(), "10.100.1.0/24 via 198.51.100.11")
	})
}

// kubernetes/cloud-provider-openstack#3102
func TestCleanupLeavesTheSameAddressOnAnotherSubnet(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		leaving := s.boot("leaving", "192.0.2.11")
		ours := s.newBalancer("web", "amphora").expose("web", 80).addMembers(leaving)
		theirs := c.newSite(t, nodeRange, "").newBalancer("web", "amphora").expose("web", 80).addMembers(leaving)

		s.cleaner(leaving.node("10.100.1.0/24")).start().depart(leaving)

		wantSet(t, "our members", ours.members())
		wantSet(t, "their members", theirs.members(), "192.0.2.11:30080")
	})
}

// kubernetes/cloud-provider-openstack#2008
func TestCleanupLeavesTheMemberOfAnAddressThatWasGivenAway(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		old := s.boot("old", "192.0.2.11")
		s.addRoute("10.100.1.0/24", old.ip)
		web := s.newBalancer("web", "amphora").expose("web", 80).addMembers(old)
		tidyscale := s.cleaner(old.node("10.100.1.0/24")).start()
		tidyscale.loseNode(old)
		tidyscale.Stop()

		// The heir has not even joined, so only Neutron can tell.
		s.destroy(old)
		s.addRoute("10.100.2.0/24", s.boot("heir", old.ip).ip)
		tidyscale.start().finish()

		wantSet(t, "members", web.members(), "192.0.2.11:30080")
		wantSet(t, "routes", s.routes(), "10.100.2.0/24 via 192.0.2.11")
	})
}

// kubernetes/cloud-provider-openstack#2962
func TestCleanupResumesAfterARestartWithNoControllerManager(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		leaving := s.boot("leaving", "192.0.2.11", "10.100.1.0/24")
		web := s.newBalancer("web", "amphora").expose("web", 80).addMembers(leaving)
		tidyscale := s.cleaner(leaving.node("10.100.1.0/24")).start()
		tidyscale.loseNode(leaving)
		tidyscale.Stop()
		wantSet(t, "members while the server lives", web.members(), "192.0.2.11:30080")

		s.nova.delete("servers/" + leaving.ID)
		tidyscale.start().finish()

		wantSet(t, "members", web.members())
		wantSet(t, "pairs of the port that stayed", s.pairs(leaving))
	})
}

// kubernetes-sigs/cluster-api-provider-openstack#1810
func TestCleanupEmptiesEachPoolOfALoadBalancerThatIsBusyAfterEachChange(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		s := c.newSite(t, nodeRange, "")
		leaving := s.boot("leaving", "192.0.2.11")
		web := s.newBalancer("web", "amphora").expose("web", 80, 443).addMembers(leaving)

		s.cleaner(leaving.node("10.100.1.0/24")).start().depart(leaving)

		wantSet(t, "members", web.members())
	})
}

func TestCleanupSurroundsAMagnumScaleDown(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		group, s := c.prepare(t, extra, 2), c.emptySite(t)
		var hosts []host
		for _, member := range group.servers() {
			p := s.ports(url.Values{"device_id": {member.ID}})[0]
			s.network, s.subnet = p.NetworkID, p.FixedIPs[0].SubnetID
			hosts = append(hosts, host{member, p.FixedIPs[0].IP, p.ID})
		}
		leaving, staying := hosts[0], hosts[1]
		s.router = s.ports(url.Values{"network_id": {s.network}, "device_owner": {"network:router_interface"}})[0].DeviceID
		s.addRoute("10.100.1.0/24", leaving.ip)
		s.addRoute("10.100.2.0/24", staying.ip)
		web := s.newBalancer("web", "amphora").expose("web", 80).addMembers(hosts...)

		tidyscale := s.cleaner(leaving.node("10.100.1.0/24"), staying.node("10.100.2.0/24"))
		tidyscale.Settings.(*settings.Settings).Magnum = &settings.Magnum{
			Cluster: cluster, Groups: []settings.MagnumGroup{{Name: extra, Group: cloudprovider.Group{Max: 30}}},
		}
		tidyscale.start()
		drained := nodegroups.NodeRef{Name: leaving.Name, ProviderID: "openstack:///" + leaving.ID}
		check(t, tidyscale.Groups.Delete(t.Context(), tidyscale.Groups.Groups()[0].ID, []nodegroups.NodeRef{drained}))
		tidyscale.Until("the member to go", func() bool { return len(web.members()) == 1 })
		if len(group.servers()) != 2 || len(s.routes()) != 2 {
			t.Errorf("the member should go first, but the servers are %v and the routes %v", group.servers(), s.routes())
		}
		tidyscale.SettleFully()

		group.wantServers(staying.server)
		wantSet(t, "routes", s.routes(), "10.100.2.0/24 via "+staying.ip)
		wantSet(t, "members", web.members(), staying.ip+":30080")
		wantSet(t, "pairs", s.pairs(staying), podRange)
	})
}
