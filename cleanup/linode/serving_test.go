package linode_test

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	simulator "github.com/tidyscale/tidyscale/internal/sim/linode"
)

const annotation = "service.beta.kubernetes.io/linode-loadbalancer-"

func (f *fixture) serving(service *corev1.Service, hosts ...cleanup.Host) []cleanup.Balancer {
	f.Helper()
	balancers, err := f.cloud.Balancers.Serving(f.Context(), []*corev1.Service{service}, hosts)
	f.must(err)
	return balancers
}

func TestAServicesNodeBalancerIsFoundAsTheControllerManagerFindsIt(t *testing.T) {
	f := newFixture(t, simulator.Options{})
	other := f.serving(f.world.AddBalancer(simulator.Balancer{Service: "other"}))[0].ID
	own, published := f.serving(f.world.Service())[0].ID, f.world.Service().Status.LoadBalancer.Ingress[0]
	for name, c := range map[string]struct {
		id      string
		ingress corev1.LoadBalancerIngress
		want    []string
	}{
		"by address":                       {ingress: corev1.LoadBalancerIngress{IP: published.IP}, want: []string{own}},
		"by host name":                     {ingress: corev1.LoadBalancerIngress{Hostname: published.Hostname}, want: []string{own}},
		"the annotation wins":              {id: other, ingress: published, want: []string{other}},
		"a malformed annotation is passed": {id: "nb-1", ingress: published, want: []string{own}},
		"an annotation that names nothing": {id: "7", ingress: published},
		"the address under another name":   {ingress: corev1.LoadBalancerIngress{IP: published.IP, Hostname: "lb.example.com"}},
		"nothing published":                {},
	} {
		service := f.world.Service()
		service.Annotations = map[string]string{annotation + "nodebalancer-id": c.id}
		service.Status.LoadBalancer.Ingress[0] = c.ingress
		var got []string
		for _, balancer := range f.serving(service) {
			got = append(got, balancer.ID)
		}
		t.Run(name, func(t *testing.T) { equal(t, got, c.want) })
	}
}

func TestWantedBackendsUseTheAddressThatTheControllerManagerWould(t *testing.T) {
	const private, vpc, ipv6, none = "192.168.128.2", "10.0.0.2", "2001:db8::", ""
	for name, c := range map[string]struct {
		vpc                  int
		present, ipv6Setting string
		edit                 func(cleanup.Host)
		want                 string
	}{
		"private, by the Node's annotation":     {want: private},
		"an empty NodeBalancer in a VPC":        {vpc: simulator.VPC, want: vpc},
		"like the VPC backends":                 {vpc: simulator.VPC, present: "10.0.0.9", want: vpc},
		"like the IPv6 backends":                {vpc: simulator.VPC, present: "2001:db8::9", want: ipv6},
		"IPv6 by the Service's annotation":      {present: "192.168.128.9", ipv6Setting: "true", want: ipv6},
		"IPv6 turned off by it":                 {present: "2001:db8::9", ipv6Setting: "false", want: private},
		"a node outside the NodeBalancer's VPC": {vpc: 72, want: none},
		"private, by InternalIP": {want: private, edit: func(h cleanup.Host) {
			h.Node.Annotations, h.Node.InternalIPs[0] = nil, netip.MustParseAddr(private)
		}},
		"an annotation with someone else's address": {want: none, edit: func(h cleanup.Host) {
			h.Node.Annotations["node.k8s.linode.com/private-ip"] = "192.168.128.77"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, simulator.Options{})
			host := f.host(f.world.AddLinode(simulator.Linode{VPC: simulator.VPC}))
			if c.edit != nil {
				c.edit(host)
			}
			service := f.world.AddBalancer(simulator.Balancer{Service: "shop", VPC: c.vpc})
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
	f := newFixture(t, simulator.Options{})
	service := f.world.AddBalancer(simulator.Balancer{Service: "dns", Ports: append([]corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 22, NodePort: 30022}}, twoPorts...)})
	service.Spec.Ports = twoPorts
	short, long := f.host(f.world.AddLinode(simulator.Linode{})), f.host(f.world.AddLinode(simulator.Linode{}))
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
