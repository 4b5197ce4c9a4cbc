package openstack_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
)

// OCCM adds a dead Node's route again every 10 s. It keeps the route, and lets
// the port send from that range, as soon as any port has the Node's address.
func TestARouteThatOCCMPutsBackIsNotInherited(t *testing.T) {
	const notReadyAfter = 50 * time.Second
	besideOCCM(t, 2, notReadyAfter, func(t *testing.T, s *scene) {
		s.guard(cleanup.Enforce)
		staying, leaver := s.workers.servers()[0], s.workers.servers()[1]
		old := s.node(leaver.Name)
		oldRange := old.PodCIDRs[0].String()
		isRouted := func() bool {
			return slices.ContainsFunc(s.readRouter().Routes, func(r route) bool { return r.Destination == oldRange })
		}
		s.await("the Node has its route", isRouted)

		s.scaleDown(leaver)
		s.await("the server is gone", func() bool { return len(s.workers.servers()) == 1 })
		s.await("the route is removed", func() bool { return !isRouted() })
		soon(t, "OCCM puts the route back", isRouted)

		s.scaleUp()
		s.await("there is a new server", func() bool { return len(s.workers.servers()) == 2 })
		if s.node(leaver.Name) != nil {
			t.Error("the new server came while OCCM could still put the route back")
		}
		heir := s.workers.servers()[1]
		s.await("the new Node has its route", func() bool {
			if isRouted() {
				t.Fatalf("the old route is there beside the new server: %v", s.routes())
			}
			node := s.node(heir.Name)
			return node != nil && slices.Contains(s.routes(), node.PodCIDRs[0].String()+" via "+node.InternalIPs[0].String())
		})
		s.settle()

		node := s.node(heir.Name)
		t.Logf("the old Node had %s, and the new one has %s", old.InternalIPs[0], node.InternalIPs[0])
		if pairs := s.portOf(node).Pairs; slices.Contains(pairs, pair{oldRange}) {
			t.Errorf("the new port has the address pairs %v", pairs)
		}
		s.workers.wantServers(staying, heir)
		if routes := s.routes(); len(routes) != len(s.nodes()) || isRouted() {
			t.Errorf("%d Nodes have the routes %v", len(s.nodes()), routes)
		}
	})
}
