package openstack_test

import (
	"slices"
	"strings"
	"testing"
)

// These scenarios run without tidyscale. They show that both back ends delete
// the wrong server in the same ways, and so that the others prove something.

func TestHeatRemovesTheHighestIndexForANameItDoesNotKnow(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		g := c.prepare(t, extra, 2)
		before := g.servers()
		c.resize(t, extra, 1, strings.ToUpper(before[0].ID))
		g.awaitCount(1)
		g.wantServers(before[0])
	})
}

func TestHeatRemovesAStaleNameOnTheNextScaleUp(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		g := c.prepare(t, extra, 2)
		dropped := g.servers()[1]
		c.resize(t, extra, 1, "none")
		g.awaitCount(1)

		c.resize(t, extra, 2, dropped.key())
		g.awaitCount(2)
		returned := g.servers()[1]
		if returned.Name != dropped.Name || returned.ID == dropped.ID {
			t.Fatalf("%v came back as %v", dropped, returned)
		}
		c.resize(t, extra, 3)
		g.awaitCount(3)
		if slices.Contains(g.servers(), returned) {
			t.Errorf("%v survived", returned)
		}
	})
}

func TestHeatRemovesABystanderWhenResizesOverlap(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		// Real Heat now and then cancels both updates before either reaches the
		// group. Nobody goes then, and the race is run again.
		for range 3 {
			g := c.prepare(t, defaultWorker, 3)
			before := g.servers()
			c.resize(t, defaultWorker, 2, before[0].key())
			soon(t, "Heat has the new count", func() bool { return c.stack(t, g.stackID).Parameters[g.count] == "2" })
			c.resize(t, defaultWorker, 1, before[1].key())
			eventually(t, "the second resize has ended", func() bool {
				s := c.stack(t, g.stackID)
				return g.hasCount(1) || s.Parameters[g.count] == "1" && s.Status == "UPDATE_FAILED" && !strings.Contains(s.Reason, "kube_minions")
			})
			if g.hasCount(1) {
				g.wantServers(before[0])
				return
			}
			g.wantServers(before...)
		}
		t.Error("Heat failed the resize every time")
	})
}
