package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// setup is a cluster and its cloud as plain values, for a test to spoil. The
// embedded interfaces are nil, so any write would panic.
type setup struct {
	cleanup.Machines
	cleanup.Router
	cleanup.Balancers

	nodes    []kube.NodeDetail
	missing  []kube.Right
	podCIDRs []netip.Prefix
	machines []machine.Machine
	table    cleanup.RouteTable
	balancer cleanup.Balancer
	group    nodegroups.GroupStatus
	template *corev1.Node
	own      []cloudprovider.Finding
	trouble  string

	overrides, noKubernetes          bool
	nodesErr, machinesErr, tablesErr error
	servingErr, templateErr          error
}

func memory(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
}

func healthy() *setup {
	s := &setup{
		podCIDRs: []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")},
		table:    cleanup.RouteTable{Name: "k8s", Limit: 30, Subnets: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}},
		balancer: cleanup.Balancer{
			Service: &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer},
				Status:     corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}}},
			},
			ID: "lb", Limit: 25, Pools: []string{"80", "443"},
		},
		group: nodegroups.GroupStatus{ID: "workers", Cloud: "cloud", Max: 10, Target: 2, Observed: time.Now()},
		template: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"zone": "a", corev1.LabelHostname: "template"}},
			Status:     corev1.NodeStatus{Allocatable: memory("3300Mi")},
		},
	}
	for i := range 2 {
		id, name := fmt.Sprint(i), fmt.Sprintf("node-%d", i)
		address, pods := machine.Address{IP: netip.MustParseAddr("10.0.0.1" + id)}, netip.MustParsePrefix("10.42."+id+".0/24")
		s.machines = append(s.machines, machine.Machine{ID: id, Addresses: []machine.Address{address}})
		s.table.Routes = append(s.table.Routes, cleanup.Route{Destination: pods, Gateway: address})
		for _, pool := range s.balancer.Pools {
			backend := cleanup.Backend{Balancer: "lb", Pool: pool, MachineID: id}
			s.balancer.Backends, s.balancer.Wanted = append(s.balancer.Backends, backend), append(s.balancer.Wanted, backend)
		}
		s.group.Instances = append(s.group.Instances, nodegroups.Instance{ID: "cloud://" + id, Node: name, State: nodegroups.Running})
		s.nodes = append(s.nodes, kube.NodeDetail{
			Node: &machine.Node{
				Name: name, ProviderID: "cloud://" + id, SystemUUID: id, Ready: true, Created: time.Unix(int64(i), 0),
				InternalIPs: []netip.Addr{address.IP}, PodCIDRs: []netip.Prefix{pods},
			},
			MachineID: "m" + id, Capacity: memory("3900Mi"), Allocatable: memory("3300Mi"), AllLabels: map[string]string{"zone": "a"},
			Taints: []corev1.Taint{{Key: "node.kubernetes.io/disk-pressure", Effect: corev1.TaintEffectNoSchedule}},
		})
	}
	return s
}

func (s *setup) subject() Subject {
	naming := machine.Naming{BySystemUUID: true, Parse: func(id string) (string, bool) { return strings.CutPrefix(id, "cloud://") }}
	subject := Subject{PodCIDRs: s.podCIDRs, Groups: s, Accounts: []*cloudprovider.Account{{
		Cloud: cleanup.Cloud{Name: "cloud", Naming: naming, Machines: s, Router: s, Balancers: s},
		Check: func(context.Context) []cloudprovider.Finding { return s.own },
	}}}
	if !s.noKubernetes {
		subject.Kubernetes = s
	}
	return subject
}

func (s *setup) MissingRights(context.Context, kube.Features) ([]kube.Right, error) {
	return s.missing, nil
}

func (s *setup) InspectNodes(context.Context) ([]kube.NodeDetail, error) { return s.nodes, s.nodesErr }
func (s *setup) List(context.Context) ([]machine.Machine, error)         { return s.machines, s.machinesErr }
func (s *setup) Status() []nodegroups.GroupStatus                        { return []nodegroups.GroupStatus{s.group} }
func (s *setup) Troubles() map[string]string                             { return map[string]string{"cloud": s.trouble} }
func (s *setup) TemplateNode(string) (*corev1.Node, error)               { return s.template, s.templateErr }

func (s *setup) Gone(context.Context, string) (bool, error) { return true, nil }

func (s *setup) Services(context.Context) ([]*corev1.Service, error) {
	return []*corev1.Service{s.balancer.Service}, nil
}

func (s *setup) CurrentNodes(context.Context) (*machine.Nodes, error) {
	var nodes []*machine.Node
	for _, n := range s.nodes {
		nodes = append(nodes, n.Node)
	}
	return machine.NewNodes(nodes), s.nodesErr
}

func (s *setup) Tables(context.Context) ([]cleanup.RouteTable, error) {
	return []cleanup.RouteTable{s.table}, s.tablesErr
}

func (s *setup) Serving(context.Context, []*corev1.Service, []cleanup.Host) ([]cleanup.Balancer, error) {
	return []cleanup.Balancer{s.balancer}, s.servingErr
}

func (s *setup) Options(string) (nodegroups.Options, error) {
	if s.overrides {
		return nodegroups.Options{ZeroOrMaxNodeScaling: new(true)}, nil
	}
	return nodegroups.Options{}, nodegroups.ErrUnsupported
}
