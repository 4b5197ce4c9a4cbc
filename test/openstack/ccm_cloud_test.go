package openstack_test

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// This file reads and changes what OCCM makes for the Service shop.

// clusterCIDR holds the pod CIDRs that both back ends' kubelets are given.
var clusterCIDR = netip.MustParsePrefix("10.42.0.0/16")

type named struct{ ID, Name string }

func (s *scene) shopBalancers() []named {
	return list[named](s.octavia, url.Values{"name": {"kube_service_" + cluster + "_default_" + shop}}, "lbaas", "loadbalancers")
}

func (s *scene) shopGroups() []named {
	groups := list[named](s.neutron, url.Values{"fields": {"id", "name"}}, "security-groups")
	return slices.DeleteFunc(groups, func(g named) bool { return !strings.HasSuffix(g.Name, "-default-"+shop) })
}

func (s *scene) findBalancer() {
	s.balancerID, s.groupID = s.shopBalancers()[0].ID, s.shopGroups()[0].ID
	type pool struct {
		ID        string
		Balancers []named `json:"loadbalancers"`
	}
	for _, p := range list[pool](s.octavia, nil, "lbaas", "pools") {
		if p.Balancers[0].ID == s.balancerID {
			s.poolID = p.ID
		}
	}
}

// undoOCCM leaves the cluster as it was before OCCM ran.
func (s *scene) undoOCCM() {
	for _, lb := range s.shopBalancers() {
		(&balancer{s.site, lb.ID}).awaitActive()
		s.octavia.delete("lbaas/loadbalancers/" + lb.ID + "?cascade=true")
	}
	groups := s.shopGroups()
	isShops := func(id string) bool { return slices.ContainsFunc(groups, func(g named) bool { return g.ID == id }) }
	isPodCIDR := func(p pair) bool { return strings.HasPrefix(p.IP, "10.42.") }
	for _, p := range s.ports(url.Values{"network_id": {s.network}}) {
		if slices.ContainsFunc(p.Groups, isShops) || slices.ContainsFunc(p.Pairs, isPodCIDR) {
			s.neutron.put("ports/"+p.ID, object{"port": object{
				"security_groups": slices.DeleteFunc(p.Groups, isShops), "allowed_address_pairs": slices.DeleteFunc(p.Pairs, isPodCIDR),
			}})
		}
	}
	for _, g := range groups {
		s.neutron.delete("security-groups/" + g.ID)
	}
	s.writeRoutes([]route{})
}

type rule struct {
	ID, Protocol string
	Port         int    `json:"port_range_min"`
	Source       string `json:"remote_ip_prefix"`
}

func (r rule) String() string { return fmt.Sprintf("%s/%d from %s", r.Protocol, r.Port, r.Source) }

func (s *scene) rulesQuery() url.Values {
	return url.Values{"security_group_id": {s.groupID}, "direction": {"ingress"}}
}

func (s *scene) rules() []rule { return list[rule](s.neutron, s.rulesQuery(), "security-group-rules") }

func nodePortRules(rules []rule) []rule {
	return slices.DeleteFunc(rules, func(r rule) bool { return r.Port != shopNodePort })
}

// wantRules expects the health check's rule, and the node port open to just the sources.
func (s *scene) wantRules(sources ...string) {
	s.t.Helper()
	want := []string{rule{Protocol: "tcp", Port: healthPort, Source: s.memberRange}.String()}
	for _, source := range sources {
		want = append(want, rule{Protocol: "tcp", Port: shopNodePort, Source: source}.String())
	}
	var got []string
	for _, r := range s.rules() {
		got = append(got, r.String())
	}
	wantSet(s.t, "rules", got, want...)
}

// wipeByHand deletes the node port's rules.
func (s *scene) wipeByHand() {
	s.t.Helper()
	for _, r := range nodePortRules(s.rules()) {
		s.neutron.remove("security-group-rules/" + r.ID)
	}
}

// member has every field that a client can set.
type member struct {
	ID, Name       string
	Address        netip.Addr
	Port           int    `json:"protocol_port"`
	SubnetID       string `json:"subnet_id"`
	Weight         int
	Backup         bool
	Enabled        bool   `json:"admin_state_up"`
	MonitorAddress string `json:"monitor_address"`
	MonitorPort    int    `json:"monitor_port"`
	Tags           []string
}

func (s *scene) members() []member {
	return list[member](s.octavia, nil, "lbaas", "pools", s.poolID, "members")
}

// memberOf returns nil if the Node is none.
func (s *scene) memberOf(node *machine.Node) *member {
	for _, m := range s.members() {
		if node.Has(m.Address) {
			return &m
		}
	}
	return nil
}

func (s *scene) removeMember(m *member) {
	s.t.Helper()
	(&balancer{s.site, s.balancerID}).awaitActive()
	s.octavia.remove("lbaas/pools/" + s.poolID + "/members/" + m.ID)
}

func (s *scene) portOf(node *machine.Node) port {
	return s.ports(url.Values{"device_id": {strings.TrimPrefix(node.ProviderID, "openstack:///")}})[0]
}

func (s *scene) isOpen(node *machine.Node) bool {
	return slices.Contains(s.portOf(node).Groups, s.groupID)
}
