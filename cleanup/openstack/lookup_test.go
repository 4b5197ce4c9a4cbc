package openstack_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	adapters "github.com/tidyscale/tidyscale/cleanup/openstack"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
)

const annotationPrefix = "loadbalancer.openstack.org/"

// balancer makes a load balancer with a pool for port 80.
func (p *project) balancer(name, vip string) string {
	lb := p.octavia("loadbalancers", "loadbalancer", object{"name": name, "vip_subnet_id": network.SubnetID, "vip_address": vip})
	listener := p.octavia("listeners", "listener", object{"loadbalancer_id": lb, "protocol": "TCP", "protocol_port": 80})
	p.octavia("pools", "pool", object{"listener_id": listener})
	return lb
}

// outcome is the name of the Service's load balancer, its problem, or "none".
func (p *project) outcome(service *corev1.Service) string {
	served := p.serving(service)
	if len(served) == 0 {
		return "none"
	}
	if b := served[0]; b.Problem != "" && b.ID != "" {
		p.t.Errorf("a problem comes with a load balancer: %+v", b)
	}
	return served[0].Name + served[0].Problem
}

func TestALoadBalancerIsFoundByNameAsTheControllerManagerFindsIt(t *testing.T) {
	const (
		ours, theirs = "kube_service_prod_default_old", "kube_service_prod_eu_default_old"
		legacy       = "a5e271ce000004000800000000000000"
		vip, public  = "10.0.9.0", "203.0.113.7"
	)
	type ingress = corev1.LoadBalancerIngress
	for name, tc := range map[string]struct {
		// The first has the addresses vip and public.
		balancers []string
		ingress   ingress
		want      string
	}{
		"by its own address":          {[]string{ours, theirs}, ingress{IP: vip}, ours},
		"by its floating IP":          {[]string{ours, theirs}, ingress{IP: public}, ours},
		"by a PROXY host name":        {[]string{ours, theirs}, ingress{Hostname: public + ".nip.io"}, ours},
		"the name before the legacy":  {[]string{ours, legacy}, ingress{IP: vip}, ours},
		"by legacy name":              {[]string{legacy, theirs}, ingress{IP: vip}, legacy},
		"only another cluster's":      {[]string{"unrelated", theirs}, ingress{IP: vip}, "none"},
		"two of one name":             {[]string{ours, ours}, ingress{IP: vip}, "several load balancers"},
		"two of the legacy name":      {[]string{legacy, legacy}, ingress{IP: vip}, "several load balancers"},
		"no address to tell by":       {[]string{ours}, ingress{Hostname: "www.example.com"}, "no address shows"},
		"a name that only ends alike": {[]string{"kube_service_prod_default_bold"}, ingress{IP: vip}, "none"},
	} {
		inProject(t, func(t *testing.T, p *project) {
			p.net.AddFloatingIP(p.balancer(tc.balancers[0], vip), netip.MustParseAddr(public))
			for _, other := range tc.balancers[1:] {
				p.balancer(other, "10.0.9.1")
			}
			service := p.net.Service()
			service.Name, service.Annotations, service.Status.LoadBalancer.Ingress = "old", nil, []ingress{tc.ingress}
			if got := p.outcome(service); !strings.Contains(got, tc.want) {
				t.Errorf("%s: got %q, want %q", name, got, tc.want)
			}
		})
	}
}

func TestAServiceThatTheControllerManagerCannotSyncHasAProblem(t *testing.T) {
	const found = "kube_service_kubernetes_default_web"
	annotate := func(pairs ...string) func(*corev1.Service) {
		return func(s *corev1.Service) {
			for _, pair := range pairs {
				key, value, _ := strings.Cut(pair, "=")
				s.Annotations[annotationPrefix+key] = value
			}
		}
	}
	ranges := func(text string) func(*corev1.Service) {
		return func(s *corev1.Service) { s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] = text }
	}
	for name, tc := range map[string]struct {
		change func(*corev1.Service)
		want   string
	}{
		"no annotation":            {func(s *corev1.Service) { s.Annotations = nil }, found},
		"an empty annotation":      {annotate("load-balancer-id="), found},
		"no node port at all":      {func(s *corev1.Service) { s.Spec.Ports[0].NodePort = 0 }, found},
		"not yet granted":          {func(s *corev1.Service) { s.Status = corev1.ServiceStatus{} }, "none"},
		"another controller's":     {func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/other") }, "none"},
		"a deleted load balancer":  {annotate("load-balancer-id=deleted"), "remove the annotation"},
		"another's listener":       {func(s *corev1.Service) { s.Name = "eb" }, "not this Service's"},
		"another namespace":        {func(s *corev1.Service) { s.Namespace = "fault" }, "not this Service's"},
		"another protocol":         {func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolUDP }, "no listener"},
		"both ways to the client":  {annotate("proxy-protocol=v2", "x-forwarded-for=true"), "exclude each other"},
		"an unknown class":         {annotate("class=unknown"), "LoadBalancerClass"},
		"an unknown member subnet": {annotate("member-subnet-id=unknown"), "no such subnet"},
		"one unreadable range":     {ranges("203.0.113.0/24,everywhere"), "not a CIDR"},
		"ranges without a comma":   {ranges("203.0.113.0/24 192.0.2.0/24"), "not a CIDR"},
		"an annotation of commas":  {ranges(","), "not a CIDR"},
	} {
		inProject(t, func(t *testing.T, p *project) {
			p.Cloud = adapters.New(p.client, adapters.Options{Classes: map[string]adapters.Class{"known": {}}})
			service := p.net.Service()
			tc.change(service)
			if got := p.outcome(service); !strings.Contains(got, tc.want) {
				t.Errorf("%s: got %q, want %q", name, got, tc.want)
			}
		})
	}
}

func TestTwoGroupsOfOneNameAreAProblem(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		service, _ := p.ovnService()
		p.neutron(http.MethodPost, "security-groups", "security_group", object{"name": "lb-sg-uid-default-ovn"})
		if got := p.outcome(service); !strings.Contains(got, "2 security groups") {
			t.Errorf("got %q", got)
		}
	})
}

func TestAPortWithNoPoolIsNoProblemWhileTheLoadBalancerIsBusy(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		service := p.net.Service()
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Port: 443, NodePort: 30443})
		p.send(must(p.client.Octavia(t.Context()))(t), http.MethodPost, "lbaas/listeners", "listener",
			object{"loadbalancer_id": network.BalancerID, "protocol": "TCP", "protocol_port": 443})
		if b := p.serving(service)[0]; !b.Busy || b.Problem != "" || len(b.Pools) != 1 {
			t.Errorf("got %+v", b)
		}
	})
}
