package reliability

import (
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const (
	// backWithin is how much fault-free running a Node may take to return to its load balancer.
	backWithin = 15 * time.Second
	// changeTime is what each other machine that leaves or returns may add to that.
	changeTime = 5 * time.Second
	// lookAgainFor is how long a Node that is back gets a lost backend again.
	lookAgainFor = 2 * time.Minute
)

// beginDrain taints or cordons a Node, and asks for no deletion.
func (tr *trial) beginDrain(s sim.Server, byCordon bool) {
	m := tr.lifeOf(s)
	if !m.named.IsZero() || tr.Cluster.Down() {
		return
	}
	m.drained, m.returning, m.lastLeaving = true, nil, time.Now()
	tr.Cluster.Edit(s.Name, func(n *machine.Node) {
		n.Cordoned, n.Condemned = n.Cordoned || byCordon, n.Condemned || !byCordon
	})
}

// endDrains calls off every drain that has not led to a deletion.
func (tr *trial) endDrains() {
	if tr.Cluster.Down() {
		return
	}
	now := tr.look()
	for _, m := range tr.machines {
		node := tr.Cluster.Node(m.Name)
		if !m.drained || node == nil {
			continue
		}
		m.drained = false
		// The CCM took it out, and tidyscale never had a part in that drain.
		m.dropped = m.dropped || (tr.Nodes == syncingCCM && node.DetachedFrom() == "" && !now.hasBackend(m.Server))
		tr.Cluster.Edit(m.Name, func(n *machine.Node) { n.Cordoned, n.Condemned = false, n.Condemned && m.surelyNamed })
		if m.named.IsZero() && m.served && !m.dropped {
			m.returning = &waiting{}
		}
	}
}

// inspectReturn holds a live Node to being back soon after its drain was called off.
func (tr *trial) inspectReturn(m *life, node *machine.Node, now *moment) {
	if m.drained || node.DetachedFrom() != "" {
		m.lastLeaving = time.Now()
	}
	w := m.returning
	back := now.hasBackend(m.Server) && node.DetachedFrom() == ""
	if w == nil || back || m.dropped || !m.named.IsZero() {
		m.returning = nil
		return
	}
	period := scope{from: tr.inspected, until: time.Now()}
	switch {
	case tr.causes.excuse(period, downtime):
		*w = waiting{faulty: w.faulty + inspectEvery}
	case tr.causes.excuse(period, trouble):
		w.faulty += time.Since(tr.inspected)
	default:
		w.calm += time.Since(tr.inspected)
	}
	if limit := tr.returnLimit(m, w); w.calm > limit && !now.hasBackend(m.Server) {
		tr.violated("the live machine %s is not back in its load balancer after %v of fault-free running", m.Name, limit)
	}
}

func (tr *trial) returnLimit(m *life, w *waiting) time.Duration {
	limit := backWithin
	for _, other := range tr.machines {
		busy := time.Since(other.lastLeaving) < time.Minute || time.Since(other.joined) < time.Minute
		if other != m && busy {
			limit += changeTime
		}
	}
	if tr.Drizzle || w.faulty > 0 {
		limit += recovery
	}
	return limit
}
