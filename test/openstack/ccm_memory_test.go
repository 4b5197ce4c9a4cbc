//go:build !openstack

package openstack_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/occm"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/daemon/engine"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim/ccm"
	simcluster "github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// delayAfterTaint is the default of the autoscaler's --node-delete-delay-after-taint.
const delayAfterTaint = 5 * time.Second

// memory is Kubernetes for the simulator.
type memory struct {
	t     *testing.T
	scene *scene
	rig   *rig.Rig
	ccm   *ccm.CCM
}

func needPrograms(*testing.T) {}

func newKubernetes(t *testing.T, s *scene) kubernetes {
	m := &memory{t: t, scene: s, rig: rig.Prepare(t, rig.Options{
		World: &openstacksim.World{Cloud: s.Sim}, Settings: s.section(), Cluster: simcluster.New(),
		KubeletsOnly: true, NotReadyAfter: s.notReadyAfter,
	})}
	t.Cleanup(m.killOCCM)
	return m
}

func (m *memory) startOCCM(serial bool) {
	m.killOCCM()
	client, _ := m.scene.Sim.Connect(m.t)
	c := must(occm.New(client, occm.Settings{
		ClusterName: cluster, RouterID: m.scene.router, SubnetID: m.scene.subnet, Provider: "ovn", Serial: serial, Cluster: m.rig.Cluster,
	}))(m.t)
	c.Cluster, c.Machines, c.ClusterCIDR = m.rig.Cluster, m.scene.Sim, clusterCIDR
	m.ccm = ccm.Start(c)
}

func (m *memory) killOCCM() {
	if m.ccm != nil {
		m.ccm.Stop()
	}
}

func (m *memory) startTidyscale(shared config.Shared) {
	whole := config.Config{Shared: shared}
	m.rig.Policy, m.rig.Sweep, m.rig.Guard = whole.Policy(), whole.Sweep, whole.Guard
	m.rig.Restart()
}

func (m *memory) scaleUp() { check(m.t, m.rig.Groups.Increase(m.t.Context(), m.scene.workers.id, 1)) }

func (m *memory) scaleDown(s server) {
	m.setTaint(s.Name, true)
	time.Sleep(delayAfterTaint)
	check(m.t, m.rig.Groups.Delete(m.t.Context(), m.scene.workers.id, []nodegroups.NodeRef{s.ref()}))
}

func (m *memory) nodes() []*machine.Node { return m.rig.Cluster.All() }
func (m *memory) events() []event.Event  { return m.rig.Events() }

func (m *memory) setTaint(node string, tainted bool) {
	m.rig.Cluster.Edit(node, func(n *machine.Node) { n.Condemned = tainted })
}

func (m *memory) setExcluded(node string, excluded bool) {
	m.rig.Cluster.Edit(node, func(n *machine.Node) {
		all := labelsOf(n)
		delete(all, exclusionLabel)
		if excluded {
			all[exclusionLabel] = "true"
		}
		n.Labels = machine.PackLabels(all)
	})
}

func labelsOf(node *machine.Node) map[string]string {
	all, _ := labels.ConvertSelectorToLabelsMap(string(node.Labels)) // Packed labels are a valid selector.
	return all
}

func (m *memory) createService(service *corev1.Service) {
	service.UID = "5e271ce0-0000-4000-8000-000000000002"
	m.rig.Cluster.SetService(service)
}

func (m *memory) service() *corev1.Service {
	return must(m.rig.Cluster.Service(m.t.Context(), corev1.NamespaceDefault, shop))(m.t)
}

func (m *memory) setSourceRange(source string) {
	service := m.service()
	service.Spec.LoadBalancerSourceRanges = []string{source}
	m.rig.Cluster.SetService(service)
}

func (m *memory) deleteService() { m.rig.Cluster.RemoveService(corev1.NamespaceDefault, shop) }

// doctor assembles tidyscale afresh, as the command does.
func (m *memory) doctor() []doctor.Finding {
	accounts := []*cloudprovider.Account{must(m.rig.Open())(m.t)}
	core := engine.New(engine.Config{Accounts: accounts, Cluster: m.rig.Cluster, Policy: m.rig.Policy, Events: func(event.Event) {}})
	check(m.t, core.Survey(m.t.Context()))
	return doctor.Examine(m.t.Context(), doctor.Subject{
		Accounts: accounts, PodCIDRs: m.rig.Policy.PodCIDRs, Groups: core.Groups, Kubernetes: inspectable{m.rig.Cluster},
	})
}

// inspectable is a cluster in memory as doctor sees it. It has no RBAC.
type inspectable struct{ *simcluster.Cluster }

func (inspectable) MissingRights(context.Context, kube.Features) ([]kube.Right, error) {
	return nil, nil
}

func (c inspectable) InspectNodes(context.Context) (details []kube.NodeDetail, _ error) {
	for _, node := range c.All() {
		details = append(details, kube.NodeDetail{Node: node, AllLabels: labelsOf(node)})
	}
	return details, nil
}
