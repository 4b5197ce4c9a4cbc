package openstack_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// balancer is built as the controller manager builds one: a part at a time.
type balancer struct {
	*site
	id string
}

// exposure is one Service's part of a balancer. Port 80 has the node port 30080.
type exposure struct {
	*balancer
	service *corev1.Service
	pools   []string
	group   string
}

func occmName(service string) string { return "kube_service_kubernetes_default_" + service }

func (s *site) newBalancer(service, provider string) *balancer {
	s.t.Helper()
	if !slices.Contains(must(openstackclient.List[named](s.octavia.ctx, s.octavia.service, nil, "lbaas", "providers"))(s.t), named{Name: provider}) {
		s.t.Skipf("this Octavia has no provider %s", provider)
	}
	b := &balancer{s, s.octavia.post("lbaas/loadbalancers", "loadbalancer", object{"name": occmName(service), "provider": provider, "vip_subnet_id": s.subnet})}
	s.t.Cleanup(func() {
		b.awaitActive()
		s.octavia.delete("lbaas/loadbalancers/" + b.id + "?cascade=true")
	})
	return b
}

func (b *balancer) awaitActive() {
	b.t.Helper()
	type state struct {
		Status string `json:"provisioning_status"`
	}
	eventually(b.t, "the load balancer is ACTIVE", func() bool {
		return must(openstackclient.Get[state](b.octavia.ctx, b.octavia.service, "loadbalancer", "lbaas", "loadbalancers", b.id))(b.t).Status == "ACTIVE"
	})
}

func (b *balancer) add(collection, key string, fields object) string {
	b.t.Helper()
	b.awaitActive()
	return b.octavia.post("lbaas/"+collection, key, fields)
}

func (b *balancer) expose(name string, ports ...int32) *exposure {
	b.t.Helper()
	e := &exposure{balancer: b, service: &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(rand.Text()),
			Annotations: map[string]string{"loadbalancer.openstack.org/load-balancer-id": b.id},
		},
		Spec:   corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
		Status: corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "203.0.113.9"}}}},
	}}
	for _, port := range ports {
		listener := b.add("listeners", "listener", object{"loadbalancer_id": b.id, "protocol": "TCP", "protocol_port": port, "tags": []string{occmName(name)}})
		e.pools = append(e.pools, b.add("pools", "pool", object{"listener_id": listener, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}))
		e.service.Spec.Ports = append(e.service.Spec.Ports, corev1.ServicePort{Protocol: corev1.ProtocolTCP, Port: port, NodePort: 30000 + port})
	}
	return e
}

func (e *exposure) addMembers(hosts ...host) *exposure {
	e.t.Helper()
	for i, pool := range e.pools {
		for _, h := range hosts {
			e.add("pools/"+pool+"/members", "member", object{
				"name": h.Name, "address": h.ip, "protocol_port": e.service.Spec.Ports[i].NodePort, "subnet_id": e.subnet,
			})
		}
	}
	e.awaitActive()
	return e
}

func (e *exposure) members() (all []string) {
	e.t.Helper()
	type member struct {
		Address string
		Port    int `json:"protocol_port"`
	}
	for _, pool := range e.pools {
		for _, m := range must(openstackclient.List[member](e.octavia.ctx, e.octavia.service, nil, "lbaas", "pools", pool, "members"))(e.t) {
			all = append(all, fmt.Sprintf("%s:%d", m.Address, m.Port))
		}
	}
	return all
}

// admit opens a node port in the Service's lb-sg group, and returns a function
// that closes it again.
func (e *exposure) admit(port int, source string) (wipe func()) {
	e.t.Helper()
	if e.group == "" {
		e.group = e.neutron.create("security-groups", "security_group", object{"name": fmt.Sprintf("lb-sg-%s-default-%s", e.service.UID, e.service.Name)})
	}
	id := e.neutron.post("security-group-rules", "security_group_rule", object{
		"security_group_id": e.group, "direction": "ingress", "ethertype": "IPv4", "protocol": "tcp",
		"port_range_min": port, "port_range_max": port, "remote_ip_prefix": source,
	})
	return func() { check(e.t, e.neutron.send(http.MethodDelete, "security-group-rules/"+id, nil, nil)) }
}

// attachGroup gives a host's port the Service's group, until the test ends.
func (e *exposure) attachGroup(h host) {
	e.t.Helper()
	before := e.ports(url.Values{"id": {h.port}})[0].Groups
	e.neutron.put("ports/"+h.port, object{"port": object{"security_groups": append(slices.Clone(before), e.group)}})
	e.t.Cleanup(func() { e.neutron.put("ports/"+h.port, object{"port": object{"security_groups": before}}) })
}

func (e *exposure) rules() (all []string) {
	e.t.Helper()
	type group struct {
		Rules []struct {
			Direction, Protocol string
			Min                 int    `json:"port_range_min"`
			Max                 int    `json:"port_range_max"`
			Source              string `json:"remote_ip_prefix"`
		} `json:"security_group_rules"`
	}
	for _, r := range must(openstackclient.Get[group](e.neutron.ctx, e.neutron.service, "security_group", "security-groups", e.group))(e.t).Rules {
		if r.Direction == "ingress" {
			all = append(all, fmt.Sprintf("%s %d-%d from %s", r.Protocol, r.Min, r.Max, r.Source))
		}
	}
	return all
}
