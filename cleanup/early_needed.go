package cleanup

import (
	"maps"
	"slices"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// A Node can stay cordoned for weeks, and the Nodes that stood in for it can go
// meanwhile. It is then needed: it takes the way back although it is still
// cordoned, and is postponed like any last Node.

// mayBeNeeded leaves out a Node with the autoscaler's taint, which no CCM would keep.
func mayBeNeeded(n *machine.Node, e *entry) bool {
	return e.phase() == draining && n.Ready && !n.Leaving()
}

// recallNeeded starts the way back of each Node that no other can stand in for any more.
func (d *detacher) recallNeeded(traffic *traffic, out []*entry) {
	for _, e := range out {
		traffic.recall(e)
		if traffic.reasonToStay(e.Node) != "" {
			d.markNeeded(e.Node.UID)
		}
	}
}

func (c *Cleaner) markNeeded(uid string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.needed[uid] = true
	c.announce()
}

func (c *Cleaner) isNeeded(n *machine.Node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.needed[n.UID]
}

// forgetReturned ends the need of each Node that is back, or gone.
func (c *Cleaner) forgetReturned(nodes *machine.Nodes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.needed, func(uid string, _ bool) bool {
		return !slices.ContainsFunc(nodes.All(), func(n *machine.Node) bool { return n.UID == uid && n.DetachedFrom() != "" })
	})
}
