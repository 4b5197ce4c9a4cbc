package openstack_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	adapters "github.com/tidyscale/tidyscale/cleanup/openstack"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func TestWantedMembersFollowTheControllerManagersRules(t *testing.T) {
	const selector = "loadbalancer.openstack.org/node-selector"
	for name, tc := range map[string]struct {
		options     adapters.Options
		annotations map[string]string
		family      corev1.IPFamily
		want        []string
	}{
		"every Node":             {want: []string{"a 10.0.0.4", "b fd00::b"}},
		"the Service's family":   {family: corev1.IPv4Protocol, want: []string{"a 10.0.0.4", "b 10.0.0.5"}},
		"no address of it":       {family: corev1.IPv6Protocol, want: []string{"b fd00::b"}},
		"a key and a value":      {annotations: map[string]string{selector: "edge, env=prod,"}, want: []string{"a 10.0.0.4"}},
		"an empty value is any":  {annotations: map[string]string{selector: "env="}, want: []string{"a 10.0.0.4", "b fd00::b"}},
		"the default selector":   {options: adapters.Options{NodeSelector: "env=test"}, want: []string{"b fd00::b"}},
		"an annotation over it":  {options: adapters.Options{NodeSelector: "env=test"}, annotations: map[string]string{selector: ""}, want: []string{"a 10.0.0.4", "b fd00::b"}},
		"no Kubernetes operator": {annotations: map[string]string{selector: "env!=prod"}},
	} {
		inProject(t, func(t *testing.T, p *project) {
			a, b, service := p.host("a", false), p.host("b", false), p.net.Service()
			a.Node.Labels, b.Node.Labels = machine.PackLabels(map[string]string{"env": "prod", "edge": "x"}), machine.PackLabels(map[string]string{"env": "test"})
			b.Node.InternalIPs, b.Node.ExternalIPs = []netip.Addr{netip.MustParseAddr("fd00::b")}, b.Node.InternalIPs
			for key, value := range tc.annotations {
				service.Annotations[key] = value
			}
			if tc.family != "" {
				service.Spec.IPFamilies = []corev1.IPFamily{tc.family}
			}
			p.Cloud = adapters.New(p.client, tc.options)
			var got []string
			for _, backend := range p.serving(service, a, b)[0].Wanted {
				got = append(got, backend.Name+" "+backend.Address.IP.String())
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}

func TestAWantedMemberIsInTheSubnetThatTheControllerManagerWouldGiveIt(t *testing.T) {
	classes := map[string]adapters.Class{"both": {Subnet: "class", MemberSubnet: "class-members"}, "front": {Subnet: "class"}}
	for name, tc := range map[string]struct {
		annotations      map[string]string
		configured, want string
	}{
		"the annotation first":    {map[string]string{"member-subnet-id": "annotated", "class": "both"}, "configured", "annotated"},
		"then the class":          {map[string]string{"class": "both", "subnet-id": "front"}, "configured", "class-members"},
		"then the cloud-config":   {map[string]string{"class": "front", "subnet-id": "front"}, "configured", "configured"},
		"then the frontend's":     {map[string]string{"subnet-id": "front"}, "", "front"},
		"or the class's frontend": {map[string]string{"class": "front"}, "", "class"},
		"last, the Node's own":    {nil, "", "nodes"},
	} {
		inProject(t, func(t *testing.T, p *project) {
			p.Cloud = adapters.New(p.client, adapters.Options{MemberSubnet: tc.configured, Classes: classes})
			service, host := p.net.Service(), p.host("new", false)
			service.UID, host.Machine.Addresses[0].Network = "with-no-group", "nodes"
			for key, value := range tc.annotations {
				service.Annotations[annotationPrefix+key] = value
			}
			if got := p.serving(service, host)[0].Wanted[0].Settings["member"]; got != `{"subnet_id":"`+tc.want+`"}` {
				t.Errorf("%s: got %s, want %s", name, got, tc.want)
			}
		})
	}
}

func TestAWantedMemberIsPluggedInLikeItsPeers(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		other := p.neutron(http.MethodPost, "subnets", "subnet", object{"network_id": network.NetworkID, "cidr": "192.0.2.0/24"})
		p.addMember(object{"name": "peer", "address": "192.0.2.9", "protocol_port": 30080, "subnet_id": other})
		wanted := p.serving(p.net.Service(), p.host("new", false))[0].Wanted[0]
		if wanted.Name != "new" || !strings.Contains(wanted.Settings["member"], other) {
			t.Errorf("got %+v", wanted)
		}
	})
}

// monitored gives the Service's pool a health monitor, and the Service a port for it.
func (p *project) monitored() *corev1.Service {
	service := p.net.Service()
	service.Spec.HealthCheckNodePort = 32000
	p.octavia("healthmonitors", "healthmonitor", object{"pool_id": p.serving(service)[0].Pools[0]})
	return service
}

func TestAWantedMemberIsMonitoredOnTheHealthCheckPort(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		wanted := p.serving(p.monitored(), p.host("new", false))[0].Wanted[0]
		if got := wanted.Settings["member"]; got != `{"subnet_id":"`+network.SubnetID+`","monitor_port":32000}` {
			t.Errorf("got %s", got)
		}
	})
}

func TestWithSerialCallsAMemberHasOnlyANameAndTheFirstAddress(t *testing.T) {
	for _, configured := range []bool{true, false} {
		inProject(t, func(t *testing.T, p *project) {
			p.Cloud = adapters.New(p.client, adapters.Options{SerialMembers: configured, MemberSubnet: network.SubnetID})
			service, host := p.monitored(), p.host("new", false)
			service.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
			if !configured {
				// A member that has gone since is evidence enough.
				p.addMember(object{"name": "member_peer_10.0.0.9_30080", "address": "10.0.0.9", "protocol_port": 30080})
				p.serving(service)
				p.net.DropBackend(sim.Server{IP: netip.MustParseAddr("10.0.0.9")})
			}
			must(0, p.Balancers.AddBackend(t.Context(), p.serving(service, host)[0].Wanted[0]))(t)
			if got := p.backends()[0]; got.Name != "member_new_10.0.0.4_30080" || got.Settings["member"] != `{"weight":1,"admin_state_up":true}` {
				t.Errorf("configured %v: got %+v", configured, got)
			}
		})
	}
}

// kube-hetzner/terraform-hcloud-kube-hetzner#667
func TestAFalseExclusionLabelIncludesANodeOnceTheControllerManagerHasIncludedOne(t *testing.T) {
	label := func(host cleanup.Host) {
		host.Node.Labels = machine.PackLabels(map[string]string{corev1.LabelNodeExcludeBalancers: "false"})
	}
	for name, tc := range map[string]struct {
		// before runs while the Node is a member. look reads the load balancer.
		before func(host cleanup.Host, look func())
		wanted bool
	}{
		"never seen as a member":    {func(host cleanup.Host, _ func()) { label(host) }, false},
		"a member from the start":   {func(host cleanup.Host, look func()) { label(host); look() }, true},
		"removed soon after":        {func(host cleanup.Host, look func()) { look(); label(host); look(); time.Sleep(5 * time.Second); look() }, false},
		"still there a minute on":   {func(host cleanup.Host, look func()) { look(); label(host); look(); time.Sleep(time.Minute); look() }, true},
		"an earlier Node's address": {func(host cleanup.Host, look func()) { label(host); host.Node.Name = "heir"; look() }, false},
	} {
		inProject(t, func(t *testing.T, p *project) {
			host := p.host("node", true)
			tc.before(host, func() { p.serving(p.net.Service(), host) })
			p.net.DropBackend(sim.Server{IP: host.Node.InternalIPs[0]})
			if wanted := p.serving(p.net.Service(), host)[0].Wanted; (len(wanted) == 1) != tc.wanted {
				t.Errorf("%s: wanted %v", name, wanted)
			}
		})
	}
}
