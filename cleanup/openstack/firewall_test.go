package openstack_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
)

// ovnService has the node port 30080, and an lb-sg group with no ingress rule.
func (p *project) ovnService() (service *corev1.Service, group string) {
	lb := p.octavia("loadbalancers", "loadbalancer", object{"name": "kube_service_prod_default_ovn", "provider": "ovn", "vip_subnet_id": network.SubnetID})
	listener := p.octavia("listeners", "listener", object{"loadbalancer_id": lb, "protocol": "TCP", "protocol_port": 80})
	p.octavia("pools", "pool", object{"listener_id": listener})
	service = p.net.Service()
	service.Name, service.UID, service.Annotations["loadbalancer.openstack.org/load-balancer-id"] = "ovn", "uid", lb
	return service, p.neutron(http.MethodPost, "security-groups", "security_group", object{"name": "lb-sg-uid-default-ovn"})
}

func (p *project) missing(service *corev1.Service) (rules []string) {
	for _, rule := range p.serving(service)[0].MissingRules {
		rules = append(rules, rule.String())
	}
	return rules
}

func TestMissingRulesAreNeverWiderThanTheServiceAsks(t *testing.T) {
	const from = "rule TCP/30080 from "
	for name, tc := range map[string]struct {
		spec       []string
		annotation string
		want       []string
	}{
		"everywhere by default":    {want: []string{from + "0.0.0.0/0"}},
		"the annotation":           {annotation: " 203.0.113.0/24, 198.51.100.7/24", want: []string{from + "203.0.113.0/24", from + "198.51.100.0/24"}},
		"the spec over it":         {spec: []string{" 192.0.2.0/25", "192.0.2.0/25"}, annotation: "0.0.0.0/0", want: []string{from + "192.0.2.0/25"}},
		"only the other IP family": {spec: []string{"2001:db8::/32"}},
	} {
		inProject(t, func(t *testing.T, p *project) {
			service, _ := p.ovnService()
			service.Spec.LoadBalancerSourceRanges, service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] = tc.spec, tc.annotation
			if got := p.missing(service); !slices.Equal(got, tc.want) {
				t.Errorf("%s: got %v, want %v", name, got, tc.want)
			}
		})
	}
}

func TestWhichRuleCountsAsPresent(t *testing.T) {
	for name, tc := range map[string]struct {
		differs object
		counts  bool
	}{
		"the same":          {object{}, true},
		"wider":             {object{"remote_ip_prefix": "", "protocol": "", "port_range_min": 0, "port_range_max": 0}, true},
		"spelt another way": {object{"remote_ip_prefix": "203.0.113.9/24", "protocol": "6", "port_range_max": 32767}, true},
		"narrower":          {object{"remote_ip_prefix": "203.0.113.0/25"}, false},
		"another protocol":  {object{"protocol": "udp"}, false},
		"another port":      {object{"port_range_min": 30081, "port_range_max": 30081}, false},
		"from a group":      {object{"remote_ip_prefix": "", "remote_group_id": "g"}, false},
		"another family":    {object{"remote_ip_prefix": "", "ethertype": "IPv6"}, false},
	} {
		inProject(t, func(t *testing.T, p *project) {
			service, group := p.ovnService()
			service.Spec.LoadBalancerSourceRanges = []string{"203.0.113.0/24"}
			rule := object{
				"security_group_id": group, "direction": "ingress", "ethertype": "IPv4", "protocol": "tcp",
				"port_range_min": 30080, "port_range_max": 30080, "remote_ip_prefix": "203.0.113.0/24",
			}
			maps.Copy(rule, tc.differs)
			p.neutron(http.MethodPost, "security-group-rules", "security_group_rule", rule)
			if got := p.missing(service); (len(got) == 0) != tc.counts {
				t.Errorf("%s: missing %v", name, got)
			}
		})
	}
}

func TestTheHealthPortOpensToTheMemberSubnetAndOnlyWithAGroup(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		service := p.net.Service()
		service.Spec.HealthCheckNodePort = 32000
		if got := p.missing(service); !slices.Equal(got, []string{"rule TCP/32000 from " + network.CIDR}) {
			t.Fatalf("missing %v", got)
		}
		rule := p.serving(service)[0].MissingRules[0]
		for range 2 {
			if err := p.Balancers.(cleanup.Firewall).AddRule(t.Context(), rule); err != nil || len(p.missing(service)) > 0 {
				t.Errorf("got %v, still missing %v", err, p.missing(service))
			}
		}
		service.UID, service.Spec.HealthCheckNodePort = "recreated", 32001
		if got := p.missing(service); len(got) > 0 {
			t.Errorf("with no group: missing %v", got)
		}
	})
}

func TestARuleThatNeutronWouldReadAsAnyIsRefused(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		source := netip.MustParsePrefix("203.0.113.0/24")
		for _, rule := range []cleanup.Rule{{Protocol: "TCP", Source: source}, {Port: 80, Source: source}, {Protocol: "TCP", Port: 80}} {
			if err := p.Balancers.(cleanup.Firewall).AddRule(t.Context(), rule); !fault.Is(err, fault.Permanent) || len(p.wire.Requests()) > 0 {
				t.Errorf("%v: got %v", rule, err)
			}
		}
	})
}

// firewall is all that the guard may ask of these Balancers.
type firewall interface {
	cleanup.Firewall
	MissingRules(ctx context.Context, rules []cleanup.Rule) ([]cleanup.Rule, error)
	OpenPort(ctx context.Context, port cleanup.ClosedPort) error
}

func (p *project) firewall() firewall { return p.Balancers.(firewall) }

func TestOnlyOVNWithAGroupCanHaveItsRulesWiped(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		ovn, _ := p.ovnService()
		if b := p.serving(ovn)[0]; !b.NodeSyncWipesRules || fmt.Sprint(b.Rules) != "[rule TCP/30080 from 0.0.0.0/0]" {
			t.Errorf("OVN: got %+v", b)
		}
		if b := p.serving(p.net.Service())[0]; b.NodeSyncWipesRules || len(b.Rules) != 1 || len(b.MissingRules) > 0 {
			t.Errorf("an amphora: got %+v", b)
		}
		ovn.UID = "with-no-group"
		if b := p.serving(ovn, p.host("node", false))[0]; b.NodeSyncWipesRules || len(b.Rules)+len(b.ClosedPorts) > 0 {
			t.Errorf("OVN with no group: got %+v", b)
		}
	})
}

func TestRulesAreCheckedInOneRequestHoweverManyGroupsThereAre(t *testing.T) {
	for _, groups := range []int{2, 50} {
		inProject(t, func(t *testing.T, p *project) {
			p.net.SetPageSize(1000)
			var rules []cleanup.Rule
			for i := range groups {
				group := p.neutron(http.MethodPost, "security-groups", "security_group", object{"name": fmt.Sprint(i)})
				rules = append(rules, cleanup.Rule{Group: group, Protocol: "TCP", Port: 30080, Source: netip.MustParsePrefix("203.0.113.0/24")})
			}
			for _, rule := range rules[1:] {
				must(0, p.firewall().AddRule(t.Context(), rule))(t)
			}
			before := len(p.wire.Requests())
			missing := must(p.firewall().MissingRules(t.Context(), rules))(t)
			if requests := len(p.wire.Requests()) - before; !slices.Equal(missing, rules[:1]) || requests != 1 {
				t.Errorf("%d groups: missing %v, after %d requests", groups, missing, requests)
			}
		})
	}
}
