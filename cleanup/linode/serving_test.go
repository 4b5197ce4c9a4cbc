package linode_test

import (
	"net/netip"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
)

const annotation = "service.beta.kubernetes.io/linode-loadbalancer-"

func (f *fixture) serving(service *corev1.Service, hosts ...cleanup.Host) []cleanup.Balancer {
	f.Helper()
	balancers, err := f.cloud.Balancers.Serving(f.Context(), []*corev1.Service{service}, hosts)
	f.must(err)
	return balancers
}

func TestAServicesNodeBalancerIsFoundAsTheControllerManagerFindsIt(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	add := func(settings linodesim.Balancer) (string, corev1.LoadBalancerIngress) {
		service := f.world.AddBalancer(settings)
		ingress := service.Status.LoadBalancer.Ingress[0]
		service.Status.LoadBalancer.Ingress[0].IP = ""
		return f.serving(service)[0].ID, ingress
	}
	own, published := add(linodesim.Balancer{Service: "own"})
	other, _ := add(linodesim.Balancer{Service: "other"})
	shared := netip.MustParseAddr("10.1.0.2")
	firstTwin, first := add(linodesim.Balancer{Service: "first-twin", VPC: 71, Frontend: shared})
	secondTwin, second := add(linodesim.Balancer{Service: "second-twin", VPC: 72, Frontend: shared})
	const problem, nothing = "a problem", ""
	for name, c := range map[string]struct {
		id, frontend string
		ingress      corev1.LoadBalancerIngress
		want         string
	}{
		"by address":                          {ingress: corev1.LoadBalancerIngress{IP: published.IP}, want: own},
		"by host name":                        {ingress: corev1.LoadBalancerIngress{Hostname: published.Hostname}, want: own},
		"the address wins over the host name": {ingress: corev1.LoadBalancerIngress{IP: published.IP, Hostname: "lb.example.com"}, want: own},
		"an unknown address":                  {ingress: corev1.LoadBalancerIngress{IP: "192.0.2.1", Hostname: published.Hostname}, want: nothing},
		"nothing published":                   {want: nothing},
		"the annotation wins":                 {id: other, ingress: published, want: other},
		"a malformed annotation is passed":    {id: "nb-1", ingress: published, want: own},
		"a malformed annotation alone":        {id: "nb-1", want: problem},
		"an annotation that names nothing":    {id: "7", ingress: published, want: problem},
		"the first of two with one address":   {ingress: first, want: firstTwin},
		"the second of them":                  {ingress: second, want: problem},
		"the second, by its frontend subnet":  {ingress: second, frontend: strconv.Itoa(linodesim.FrontendSubnet(72)), want: secondTwin},
		"a frontend subnet that it is not in": {ingress: published, frontend: "5", want: nothing},
	} {
		service := f.world.Service()
		service.Annotations = map[string]string{annotation + "nodebalancer-id": c.id, annotation + "frontend-subnet-id": c.frontend}
		service.Status.LoadBalancer.Ingress[0] = c.ingress
		got := nothing
		for _, balancer := range f.serving(service) {
			got += balancer.ID
			if balancer.Problem != "" {
				got += problem
			}
		}
		t.Run(name, func(t *testing.T) { equal(t, got, c.want) })
	}
}

func TestBackendsGoInTheBackendSubnetAndNeverInTheFrontendOne(t *testing.T) {
	f := newFixture(t, linodesim.Options{Reach: linodesim.ByVPC, Frontend: true})
	host := f.host(f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC}))
	frontend := linodesim.FrontendSubnet(linodesim.VPC)
	// The first is added to an empty NodeBalancer, and the second beside it.
	for _, host := range []cleanup.Host{host, f.host(f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC}))} {
		f.must(f.cloud.Balancers.AddBackend(t.Context(), f.serving(f.world.Service(), host)[0].Wanted[0]))
	}
	nodes := f.world.Nodes(web)
	if len(nodes) != 2 || nodes[0].Subnet == frontend || nodes[1].Subnet != nodes[0].Subnet {
		t.Fatalf("backends: %+v", nodes)
	}

	for value, usable := range map[string]bool{strconv.Itoa(nodes[0].Subnet): true, strconv.Itoa(frontend): false, "default": false} {
		service := f.world.Service()
		service.Annotations[annotation+"backend-subnet-id"] = value
		if got := f.serving(service, host)[0]; (got.Problem == "") != usable || (len(got.Wanted) == 1) != usable {
			t.Errorf("with backend-subnet-id %q: problem %q, wanted %v", value, got.Problem, got.Wanted)
		}
	}
}

func TestTheOldExclusionAnnotationHoldsUnlessTheControllerManagerIgnoresIt(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	var hosts []cleanup.Host
	for range 3 {
		hosts = append(hosts, f.host(f.world.AddLinode(linodesim.Linode{})))
	}
	for _, host := range hosts[1:] {
		host.Node.Annotations["node.k8s.linode.com/exclude-from-nb"] = ""
	}
	equal(t, len(f.serving(f.world.Service(), hosts...)[0].Wanted), 1)
	f.world.AddBackend(f.world.Servers()[1])
	equal(t, len(f.serving(f.world.Service(), hosts...)[0].Wanted), 3)
}

func TestAPortWhoseProtocolAnAnnotationSetIsStillTheServices(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	service := f.world.AddBalancer(linodesim.Balancer{Service: "dns", Ports: twoPorts[1:]})
	service.Annotations = map[string]string{annotation + "default-protocol": "udp"}
	service.Spec.Ports[0].Protocol = corev1.ProtocolTCP
	for _, backend := range f.serving(service, f.host(f.world.AddLinode(linodesim.Linode{})))[0].Wanted {
		f.must(f.cloud.Balancers.AddBackend(t.Context(), backend))
	}
	equal(t, len(f.world.Nodes("dns")), 1)
}

func TestWantedBackendsUseTheAddressThatTheControllerManagerWould(t *testing.T) {
	const private, vpc, ipv6, none = "192.168.128.2", "10.0.0.2", "2001:db8::", ""
	uninitialize := func(h cleanup.Host) { h.Node.Annotations, h.Node.InternalIPs = nil, nil }
	for name, c := range map[string]struct {
		vpc                  int
		present, ipv6Setting string
		edit                 func(cleanup.Host)
		want                 string
	}{
		"private, by the Node's annotation":     {want: private},
		"an empty NodeBalancer in a VPC":        {vpc: linodesim.VPC, want: vpc},
		"like the VPC backends":                 {vpc: linodesim.VPC, present: "10.0.0.9", want: vpc},
		"like the IPv6 backends":                {vpc: linodesim.VPC, present: "2001:db8::9", want: ipv6},
		"IPv6 by the Service's annotation":      {present: "192.168.128.9", ipv6Setting: "true", want: ipv6},
		"IPv6 turned off by it":                 {present: "2001:db8::9", ipv6Setting: "false", want: private},
		"a node outside the NodeBalancer's VPC": {vpc: 72, want: none},
		"private, by InternalIP": {want: private, edit: func(h cleanup.Host) {
			h.Node.Annotations, h.Node.InternalIPs[0] = nil, netip.MustParseAddr(private)
		}},
		"uninitialized, private":  {want: private, edit: uninitialize},
		"uninitialized, in a VPC": {vpc: linodesim.VPC, want: vpc, edit: uninitialize},
		"uninitialized, IPv6":     {ipv6Setting: "true", want: ipv6, edit: uninitialize},
		"an annotation with someone else's address": {want: none, edit: func(h cleanup.Host) {
			h.Node.Annotations["node.k8s.linode.com/private-ip"] = "192.168.128.77"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, linodesim.Options{})
			host := f.host(f.world.AddLinode(linodesim.Linode{VPC: linodesim.VPC}))
			if c.edit != nil {
				c.edit(host)
			}
			service := f.world.AddBalancer(linodesim.Balancer{Service: "shop", VPC: c.vpc})
			if c.ipv6Setting != "" {
				service.Annotations = map[string]string{annotation + "enable-ipv6-backends": c.ipv6Setting}
			}
			if c.present != "" {
				f.world.Attach("shop", netip.MustParseAddr(c.present), "present")
			}
			got := none
			for _, backend := range f.serving(service, host)[0].Wanted {
				got += backend.Address.IP.String()
				f.must(f.cloud.Balancers.AddBackend(t.Context(), backend))
			}
			if !strings.HasPrefix(got, c.want) || c.want == none && got != none {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEachOfTheServicesPortsWantsEachNodeUnderALabelThatFits(t *testing.T) {
	f := newFixture(t, linodesim.Options{})
	service := f.world.AddBalancer(linodesim.Balancer{Service: "dns", Ports: append([]corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 22, NodePort: 30022}}, twoPorts...)})
	service.Spec.Ports = twoPorts
	short, long := f.host(f.world.AddLinode(linodesim.Linode{})), f.host(f.world.AddLinode(linodesim.Linode{}))
	short.Node.Name, long.Node.Name = "a", strings.Repeat("b", 40)
	for _, backend := range f.serving(service, short, long)[0].Wanted {
		f.must(f.cloud.Balancers.AddBackend(t.Context(), backend))
	}
	var got []string
	for _, n := range f.world.Nodes("dns") {
		got = append(got, n.Address.String()+" "+n.Label)
	}
	cut := strings.Repeat("b", 32)
	equal(t, got, []string{"192.168.128.2:30443 node-a", "192.168.128.3:30443 " + cut, "192.168.128.2:30053 node-a", "192.168.128.3:30053 " + cut})
}
