package ccm

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/sim"
	simccm "github.com/tidyscale/tidyscale/internal/sim/ccm"
)

func init() {
	clouds["linode"] = cloud{
		world: linodeWorld(linodesim.Options{}),
		ccm: func(world sim.World, _ ccmSettings) simccm.Config {
			return simccm.Config{LoadBalancers: world.(*linodesim.World).LoadBalancers()}
		},
	}
}

func linodeWorld(options linodesim.Options) func(sim.Layout) sim.World {
	return func(layout sim.Layout) sim.World { return linodesim.NewWorldWith(layout, options) }
}

// linodeBackends returns the backends as the API shows them, port by port.
func linodeBackends(s *scene) []linodesim.Node {
	return s.World.(*linodesim.World).Nodes(s.Service().Name)
}

// hamperedLinode is what hamperAndChangeNodes did.
type hamperedLinode struct {
	removed, added, returned sim.Server
	// untouched are the backends of all other machines, as they were.
	untouched []linodesim.Node
}

// hamperAndChangeNodes has the CCM get a 400 in every sync, while one node goes,
// one comes, and one returns after a shutdown in which its Node was deleted.
func hamperAndChangeNodes(s *scene, settings config.Shared) hamperedLinode {
	world, servers := s.World.(*linodesim.World), s.Servers()
	h := hamperedLinode{returned: servers[0], removed: servers[len(servers)-1]}
	world.SetPower(h.returned.ID, false)
	s.awaitEach(servers[:1], "is still Ready", func(server sim.Server) bool { return !s.node(server).Ready })
	s.deleteNode(h.returned.Name)
	s.await(func() error { return s.servesOnly(servers[1:]...) })
	h.untouched = slices.DeleteFunc(linodeBackends(s), func(n linodesim.Node) bool { return n.Address.Addr() == h.removed.IP })

	s.wedgeCCM(true)
	s.startTidyscale(settings)
	time.Sleep(s.either(time.Hour, time.Second))
	world.SetPower(h.returned.ID, true)
	s.awaitInitialized(h.returned)
	// The new node comes first, or it would inherit the address of the one that goes.
	h.added = s.grow(1)[0]
	s.shrink(h.removed)
	s.awaitNodeGone(h.removed)
	return h
}

// https://github.com/linode/linode-cloud-controller-manager/issues/17
func TestWithoutCleanupAHamperedCCMsNodeBalancerNeverFollowsTheNodes(t *testing.T) {
	scenario(t, setup{cloud: "linode"}, func(_ *testing.T, s *scene) {
		h := hamperAndChangeNodes(s, cleanupOff)
		s.stays(s.either(time.Hour, 20*time.Second), func() error { return s.servesOnly(s.Servers()[1], h.removed) })

		// The 400s were the only cause.
		s.wedgeCCM(false)
		s.annotateService("example.com/sync", "now")
		s.await(func() error { return s.servesOnly(s.Servers()...) })
	})
}

func TestWithCleanupAHamperedCCMsNodeBalancerFollowsTheNodes(t *testing.T) {
	scenario(t, setup{cloud: "linode"}, func(t *testing.T, s *scene) {
		h := hamperAndChangeNodes(s, enforcing)
		if s.served(h.removed) {
			t.Error("a backend outlived its machine")
		}
		s.await(func() error { return s.servesOnly(s.Servers()...) })
		for _, backend := range h.untouched {
			if !slices.Contains(linodeBackends(s), backend) {
				t.Errorf("backend %+v was changed", backend)
			}
		}
	})
}

func TestARepairAddsThePrivateBackendsThatLinodesCCMAdds(t *testing.T) {
	compareRepairWithCCM(t, linodesim.ByPrivateIP)
}

func TestARepairAddsTheVPCBackendsThatLinodesCCMAdds(t *testing.T) {
	compareRepairWithCCM(t, linodesim.ByVPC)
}

func TestARepairAddsTheIPv6BackendsThatLinodesCCMAdds(t *testing.T) {
	compareRepairWithCCM(t, linodesim.ByIPv6)
}

func compareRepairWithCCM(t *testing.T, reach linodesim.Reach) {
	from := setup{cloud: "linode", size: 2, world: linodeWorld(linodesim.Options{Reach: reach, Frontend: reach == linodesim.ByVPC})}
	from.service = func(service *corev1.Service) {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "dns", Protocol: corev1.ProtocolUDP, Port: 53, NodePort: 30053})
		if reach == linodesim.ByIPv6 {
			service.Annotations = map[string]string{"service.beta.kubernetes.io/linode-loadbalancer-enable-ipv6-backends": "true"}
		}
	}
	scenario(t, from, func(t *testing.T, s *scene) {
		complete := func() error {
			if n := len(linodeBackends(s)); n != 4 {
				return fmt.Errorf("there are %d backends for two Nodes and two ports", n)
			}
			return nil
		}
		s.await(complete)
		s.stopCCM()
		byCCM := linodeBackends(s)
		for _, server := range s.Servers() {
			s.DropBackend(server)
		}
		s.startTidyscale(enforcing)
		s.await(complete)
		byAddress := cmpopts.SortSlices(func(a, b linodesim.Node) int { return a.Address.Compare(b.Address) })
		if diff := cmp.Diff(byCCM, linodeBackends(s), byAddress, cmpopts.IgnoreFields(linodesim.Node{}, "ID"), cmpopts.EquateComparable(netip.AddrPort{})); diff != "" {
			t.Errorf("(-the CCM's +tidyscale's):\n%s", diff)
		}
	})
}
