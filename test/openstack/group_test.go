package openstack_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// group is a ResourceGroup as its owner sees it.
type group struct {
	*testing.T
	cloud *testCloud
	// id is the autoscaler's name for it.
	id, name string
	// count is the name of its stack's count parameter.
	stackID, stackName, count string
	// seen holds every server that a look at Nova has shown.
	seen map[server]bool
}

// prepare brings a Magnum group to a size, from whatever the last scenario left.
func (c *testCloud) prepare(t *testing.T, name string, size int) *group {
	t.Helper()
	record := c.nodeGroup(t, name)
	g := c.group(t, record.StackID, "number_of_minions")
	g.id, g.name = name+"-"+record.UUID[:8], name
	if !g.hasCount(size) {
		c.resize(t, name, size, "none")
		g.awaitCount(size)
	}
	clear(g.seen)
	return g
}

func (c *testCloud) group(t *testing.T, nameOrID, count string) *group {
	t.Helper()
	s := c.stack(t, nameOrID)
	return &group{T: t, cloud: c, id: s.Name, stackID: s.ID, stackName: s.Name, count: count, seen: map[server]bool{}}
}

func (s server) key() string { return strconv.Itoa(s.index()) }

func (g *group) servers() []server {
	g.Helper()
	servers := g.cloud.servers(g.T, g.stackName+"-node-")
	for _, s := range servers {
		g.seen[s] = true
	}
	return servers
}

// hasCount reports whether Heat is done and agrees with Nova on the size.
func (g *group) hasCount(size int) bool {
	g.Helper()
	s := g.cloud.stack(g.T, g.stackID)
	// An update that overtakes another can end as cancelled, with its work done.
	done := strings.HasSuffix(s.Status, "_COMPLETE") || s.Status == "UPDATE_FAILED" && strings.HasSuffix(s.Reason, "Stack UPDATE cancelled")
	return done && s.Parameters[g.count] == strconv.Itoa(size) && len(g.servers()) == size
}

func (g *group) awaitCount(size int) {
	g.Helper()
	eventually(g.T, g.stackName+" is complete with "+strconv.Itoa(size)+" servers", func() bool { return g.hasCount(size) })
}

func (g *group) wantServers(want ...server) {
	g.Helper()
	if diff := cmp.Diff(want, g.servers(), cmpopts.EquateEmpty()); diff != "" {
		g.Errorf("Nova's servers (-want +got):\n%s", diff)
	}
}
