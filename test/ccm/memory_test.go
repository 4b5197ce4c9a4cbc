package ccm

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	simccm "github.com/tidyscale/tidyscale/internal/sim/ccm"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

const (
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
	// delayAfterTaint is the default of the autoscaler's --node-delete-delay-after-taint.
	delayAfterTaint = 5 * time.Second
)

func init() {
	backEnds["memory"] = func(t *testing.T, from setup, play func(*scene)) {
		synctest.Test(t, func(t *testing.T) { play(newMemoryScene(t, from)) })
	}
}

// memory is the back end that needs no other program.
type memory struct {
	t      *testing.T
	rig    *rig.Rig
	cloud  cloud
	ccm    *simccm.CCM
	wedged atomic.Bool
}

func newMemoryScene(t *testing.T, from setup) *scene {
	world := from.newWorld(from.layout())
	r := rig.Prepare(t, rig.Options{
		World: world, KubeletsOnly: true, NotReadyAfter: from.notReadyAfter,
		Kubelet: func(_ sim.Server, node *machine.Node) bool {
			node.Annotations, node.Uninitialized = nil, true
			if from.noNodeIPs {
				node.InternalIPs, node.ExternalIPs = nil, nil
			}
			if !from.providerIDs {
				node.ProviderID = ""
			}
			return true
		},
	})
	m := &memory{t: t, rig: r, cloud: clouds[from.cloud]}
	t.Cleanup(m.stopCCM)
	m.configure(defaults)
	if from.service != nil {
		m.editService(from.service)
	}
	return &scene{World: world, backEnd: m, t: t, cloud: from.cloud, wire: r.Wire, account: r.Settings, simulatedTime: true}
}

func (m *memory) startCCM(settings ccmSettings) {
	m.stopCCM()
	c := m.cloud.ccm(m.rig.World, settings)
	c.Cluster, c.Machines, c.ClusterCIDR = m.rig.Cluster, m.rig.World, cmp.Or(settings.clusterCIDR, podRange)
	if c.LoadBalancers != nil {
		c.LoadBalancers = wedgeable{c.LoadBalancers, &m.wedged}
	}
	m.ccm = simccm.Start(c)
}

func (m *memory) stopCCM() {
	if m.ccm != nil {
		m.ccm.Stop()
	}
}

func (m *memory) wedgeCCM(wedged bool) { m.wedged.Store(wedged) }

type wedgeable struct {
	simccm.LoadBalancers
	wedged *atomic.Bool
}

var errWedged = errors.New("the cloud refuses the CCM's request")

func (w wedgeable) Ensure(service *corev1.Service, nodes []*machine.Node) error {
	if w.wedged.Load() {
		return errWedged
	}
	return w.LoadBalancers.Ensure(service, nodes)
}

func (w wedgeable) Update(service *corev1.Service, nodes []*machine.Node) error {
	if w.wedged.Load() {
		return errWedged
	}
	return w.LoadBalancers.Update(service, nodes)
}

func (m *memory) configure(settings config.Shared) {
	whole := config.Config{Shared: withPodRange(settings)}
	m.rig.Policy, m.rig.Sweep, m.rig.Guard = whole.Policy(), whole.Sweep, whole.Guard
}

func withPodRange(settings config.Shared) config.Shared {
	if settings.PodCIDRs == nil {
		settings.PodCIDRs = append(settings.PodCIDRs, podRange)
	}
	return settings
}

func (m *memory) startTidyscale(settings config.Shared) {
	m.configure(settings)
	m.rig.Restart()
}

func (m *memory) stopTidyscale()           { m.rig.Stop() }
func (m *memory) scaleUp(count int)        { m.rig.Increase(workers, count) }
func (m *memory) nodes() []*machine.Node   { return m.rig.Cluster.All() }
func (m *memory) deleteNode(name string)   { m.rig.Cluster.Remove(name) }
func (m *memory) allEvents() []event.Event { return m.rig.Events() }

func (m *memory) scaleDown(server sim.Server) {
	m.rig.Drain(server)
	time.Sleep(delayAfterTaint)
	m.requestDeletion(server)
}

func (m *memory) requestDeletion(server sim.Server) {
	check(m.t, m.rig.Groups.Delete(m.t.Context(), m.rig.ID(workers), []nodegroups.NodeRef{m.rig.Ref(server)}))
}

func (m *memory) editNode(name string, edit func(*corev1.Node)) {
	m.rig.Cluster.Edit(name, func(node *machine.Node) {
		whole := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labelsOf(node), Annotations: maps.Clone(node.Annotations)}}
		if node.Condemned {
			whole.Spec.Taints = []corev1.Taint{{Key: autoscalerTaint, Effect: corev1.TaintEffectNoSchedule}}
		}
		whole.Spec.Unschedulable = node.Cordoned
		edit(whole)
		node.Cordoned = whole.Spec.Unschedulable
		node.Labels, node.Annotations = machine.PackLabels(whole.Labels), whole.Annotations
		node.Condemned = slices.ContainsFunc(whole.Spec.Taints, func(t corev1.Taint) bool { return t.Key == autoscalerTaint })
	})
}

func labelsOf(node *machine.Node) map[string]string {
	set, _ := labels.ConvertSelectorToLabelsMap(string(node.Labels)) // Packed labels are a valid selector.
	return set
}

func (m *memory) service() *corev1.Service {
	named := m.rig.World.Service()
	service, err := m.rig.Cluster.Service(m.t.Context(), named.Namespace, named.Name)
	check(m.t, err)
	return service
}

func (m *memory) editService(edit func(*corev1.Service)) {
	service := m.service()
	edit(service)
	m.rig.Cluster.SetService(service)
}
