package linode_test

import (
	"maps"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const web = "web"

var twoPorts = []corev1.ServicePort{
	{Protocol: corev1.ProtocolTCP, Port: 443, NodePort: 30443},
	{Protocol: corev1.ProtocolUDP, Port: 53, NodePort: 30053},
}

// fixture is a self-managed cluster: an account with no node groups.
type fixture struct {
	*testing.T
	world *linodesim.World
	cloud cleanup.Cloud
}

func newFixture(t *testing.T, options linodesim.Options) *fixture {
	world := linodesim.NewWorldWith(sim.Layout{}, options)
	opened, err := world.Connect(sim.NewTestWire(t, world))
	if err != nil {
		t.Fatal(err)
	}
	return &fixture{T: t, world: world, cloud: opened.Cloud}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) host(server sim.Server) cleanup.Host {
	f.Helper()
	machines, err := f.cloud.Machines.Describe(f.Context(), []string{server.ID})
	f.must(err)
	return cleanup.Host{Machine: machines[0], Node: &machine.Node{Name: server.Name, InternalIPs: []netip.Addr{server.IP}, Annotations: server.Annotations}}
}

// detach runs the backends hook for a machine, and returns what it removed.
func (f *fixture) detach(server sim.Server) []cleanup.Leftover {
	f.Helper()
	hook := cleanup.Backends(f.cloud)
	found, err := hook.Find(f.Context(), cleanup.Survey{Step: cleanup.Before, Departures: []cleanup.Departure{{Machine: f.host(server).Machine}}})
	f.must(err)
	for _, leftover := range found {
		f.must(hook.Remove(f.Context(), leftover))
	}
	return found
}

func equal[T any](t testing.TB, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.AddrPort{}, netip.Addr{}))...); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func except(nodes []linodesim.Node, ip netip.Addr) []linodesim.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n linodesim.Node) bool { return n.Address.Addr() == ip })
}

// https://github.com/linode/linode-cloud-controller-manager/issues/197
func TestRemovingOneBackendLeavesTheOthersTheirIDs(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	f.world.AddBalancer(linodesim.Balancer{Service: "dns", Ports: twoPorts})
	for range 3 {
		server := f.world.AddLinode(linodesim.Linode{})
		f.world.Attach("dns", server.IP, server.Name)
	}
	before, victim := f.world.Nodes("dns"), f.world.Servers()[1]
	f.detach(victim)
	equal(t, f.world.Nodes("dns"), except(before, victim.IP))
}

func TestABackendOnALaterPageIsFound(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	for ip, n := netip.MustParseAddr("192.168.200.1"), 0; n < 629; ip, n = ip.Next(), n+1 {
		f.world.Attach(web, ip, "other")
	}
	others, victim := f.world.Nodes(web), f.world.AddLinode(linodesim.Linode{})
	f.world.AddBackend(victim)
	f.detach(victim)
	equal(t, f.world.Nodes(web), others)
}

func TestTheSameAddressInAnotherRegionOrVPCIsUntouched(t *testing.T) {
	f := newFixture(t, linodesim.Options{Reach: linodesim.ByVPC})
	victim := f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC})
	private := netip.MustParseAddr(victim.Annotations["node.k8s.linode.com/private-ip"])
	f.world.AddBalancer(linodesim.Balancer{Service: "other-vpc", VPC: 72})
	f.world.AddBalancer(linodesim.Balancer{Service: "other-region", Region: "eu-west"})
	f.world.AddBalancer(linodesim.Balancer{Service: "private"})
	for service, ip := range map[string]netip.Addr{web: victim.IP, "other-vpc": victim.IP, "other-region": private, "private": private} {
		f.world.Attach(service, ip, victim.Name)
	}
	f.detach(victim)
	for service, want := range map[string]int{web: 0, "private": 0, "other-vpc": 1, "other-region": 1} {
		if got := f.world.Nodes(service); len(got) != want {
			t.Errorf("%s has backends %v, want %d", service, got, want)
		}
	}
}

func TestABackendThatWasPointedElsewhereStays(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	victim := f.world.AddLinode(linodesim.Linode{})
	f.world.AddBackend(victim)
	found, err := f.cloud.Balancers.Backends(t.Context(), []machine.Machine{f.host(victim).Machine})
	f.must(err)
	f.world.EditNodes(web, func(n *linodesim.Node) { n.Address = netip.MustParseAddrPort("192.168.130.9:30080") })
	f.must(f.cloud.Balancers.RemoveBackend(t.Context(), found[0]))
	equal(t, len(f.world.Nodes(web)), 1)
}

func TestABackendIsRestoredAsItWas(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	f.world.AddBalancer(linodesim.Balancer{Service: "dns", VPC: linodesim.VPC, Ports: twoPorts})
	server := f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC})
	f.world.Attach("dns", server.IP, "by-hand")
	f.world.EditNodes("dns", func(n *linodesim.Node) {
		n.Weight = 7
		if n.Mode == "accept" {
			n.Mode = "backup"
		}
	})
	before, removed := f.world.Nodes("dns"), f.detach(server)
	equal(t, f.world.Nodes("dns"), nil)
	for _, leftover := range removed {
		f.must(f.cloud.Balancers.AddBackend(t.Context(), *leftover.Backend))
	}
	equal(t, f.world.Nodes("dns"), before, cmpopts.IgnoreFields(linodesim.Node{}, "ID"))
}

func TestOnlyAddressesThatTheAPIAccountsForAreVacant(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	server := f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC, Routed: netip.MustParsePrefix("10.192.0.0/24")})
	ipv6 := netip.MustParsePrefix(server.Annotations["node.k8s.linode.com/public-ipv6"]).Addr().String()
	want := map[machine.Address]bool{}
	for _, c := range []struct {
		network, ip string
		held        bool
	}{
		{"us-east/private", "192.168.128.2", true},
		{"us-east/private", "192.168.128.3", false},
		{"eu-west/private", "192.168.128.2", false},
		{"us-east/vpc-71", "10.0.0.2", true},
		{"us-east/vpc-71", "10.0.0.3", false},
		{"us-east/vpc-71", "10.192.0.9", true},
		{"us-east/vpc-72", "10.0.0.2", false},
		{"eu-west/public", ipv6, true},
		{"us-east/public", "2001:db8::f03c:91ff:fe00:1", false},
		{"us-east/public", "2001:db8:1::5", true},
		{"us-east/public", "192.0.2.1", true},
		{"", "192.168.128.3", true},
	} {
		want[machine.Address{Network: c.network, IP: netip.MustParseAddr(c.ip)}] = c.held
	}
	holders, err := f.cloud.Machines.Holders(t.Context(), slices.Collect(maps.Keys(want)))
	f.must(err)
	for address, held := range want {
		if holder := holders[address]; held != (holder != "") {
			t.Errorf("%v is held by %q", address, holder)
		}
	}
}

func TestDescribingManyMachinesAgreesWithDescribingEach(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	f.world.AddLinode(linodesim.Linode{})
	ids, want := []string{"404"}, []machine.Machine{}
	for range 12 {
		server := f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC})
		ids, want = append(ids, server.ID), append(want, f.host(server).Machine)
	}
	got, err := f.cloud.Machines.Describe(t.Context(), ids)
	f.must(err)
	equal(t, got, want)
}
