package cluster

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// PodRange is the range from which a Mirror gives each Node a /24.
var PodRange = netip.MustParsePrefix("10.40.0.0/13")

// Mirror plays the kubelets of a World and a cloud controller manager that
// leaks: it gives each new Node a route and a backend, deletes the Node of a
// machine that is gone, and removes nothing from the cloud.
type Mirror struct {
	Cluster *Cluster
	World   sim.World
	// Kubelet may change a Node before it registers. If it returns false, the
	// machine does not join for now.
	Kubelet func(server sim.Server, node *machine.Node) bool
	// KeepNodes leaves the Node of a machine that is gone, as NotReady.
	KeepNodes bool
	// KubeletsOnly leaves routes, backends and the deletion of Nodes to a cloud
	// controller manager, such as package ccm's. A Node is then Ready while its
	// machine runs, and for NotReadyAfter more.
	KubeletsOnly  bool
	NotReadyAfter time.Duration

	mu sync.Mutex
	// joined holds the Node name of each machine that has registered.
	joined     map[string]string
	heartbeats sim.Heartbeats
	// Like Kubernetes, it hands out ranges in turn and not the lowest free one.
	nextRange int
}

// SetKubelet changes Kubelet while the Mirror is in use.
func (m *Mirror) SetKubelet(kubelet func(sim.Server, *machine.Node) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Kubelet = kubelet
}

// Sync brings the cluster up to date with the World. A machine joins only
// once, so a Node that a test deletes stays deleted.
func (m *Mirror) Sync() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.Cluster.Down() {
		return
	}
	if m.joined == nil {
		m.joined = map[string]string{}
	}
	servers := m.World.Servers()
	if m.KubeletsOnly {
		m.reportReadiness(servers)
	} else {
		m.removeGone(servers)
	}
	for _, s := range servers {
		if _, joined := m.joined[s.ID]; s.Running && !joined {
			m.join(s)
		}
	}
}

func (m *Mirror) reportReadiness(servers []sim.Server) {
	for id, ready := range m.heartbeats.Changes(servers, m.NotReadyAfter) {
		m.heartbeats.Reported(id, ready)
		m.Cluster.Edit(m.joined[id], func(n *machine.Node) { n.Ready = ready })
		if ready && m.Cluster.Node(m.joined[id]) == nil {
			delete(m.joined, id) // A kubelet registers again when its machine restarts.
		}
	}
}

func (m *Mirror) removeGone(servers []sim.Server) {
	exists := make(map[string]bool, len(servers))
	for _, s := range servers {
		exists[s.ID] = true
	}
	for id, name := range m.joined {
		if exists[id] {
			continue
		}
		delete(m.joined, id)
		if m.KeepNodes {
			m.Cluster.Edit(name, func(n *machine.Node) { n.Ready = false })
		} else {
			m.Cluster.Remove(name)
		}
	}
}

func (m *Mirror) join(s sim.Server) {
	node := machine.Node{
		Name: s.Name, ProviderID: s.ProviderID, SystemUUID: s.SystemUUID, Ready: true,
		InternalIPs: []netip.Addr{s.IP}, PodCIDRs: []netip.Prefix{m.freeRange()},
		Labels: machine.PackLabels(s.Labels), Annotations: s.Annotations,
	}
	if m.Kubelet != nil && !m.Kubelet(s, &node) {
		return
	}
	m.joined[s.ID] = node.Name
	m.Cluster.Add(node)
	if m.KubeletsOnly {
		m.heartbeats.Reported(s.ID, true)
		return
	}
	for _, podCIDR := range node.PodCIDRs {
		m.World.AddRoute(sim.Route{Destination: podCIDR, Gateway: s.IP})
	}
	m.World.AddBackend(s)
}

func (m *Mirror) freeRange() netip.Prefix {
	const ranges = 8 * 256
	for range ranges {
		n := m.nextRange % ranges
		m.nextRange++
		// Counting starts at 10.42.0.0, as in k3s.
		podCIDR := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(40 + (2+n/256)%8), byte(n), 0}), 24)
		if !slices.ContainsFunc(m.Cluster.All(), func(node *machine.Node) bool { return slices.Contains(node.PodCIDRs, podCIDR) }) {
			return podCIDR
		}
	}
	return netip.Prefix{}
}
