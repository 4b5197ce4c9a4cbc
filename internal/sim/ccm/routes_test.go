package ccm

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
)

// table is a route table. Tests touch it only while the CCM waits.
type table []Route

func (t *table) List([]*machine.Node) ([]Route, error) { return slices.Clone(*t), nil }

func (t *table) Create(node *machine.Node, podCIDR netip.Prefix) error {
	*t = append(*t, Route{Route: sim.Route{Destination: podCIDR}, Node: node.Name})
	return nil
}

func (t *table) Delete(route Route) error {
	*t = slices.DeleteFunc(*t, func(r Route) bool { return r == route })
	return nil
}

func TestRoutesAreAddedAnywhereAndDeletedOnlyInTheClusterCIDR(t *testing.T) {
	for name, c := range map[string]struct {
		clusterCIDR  string
		onNodeChange bool
		// The number of routes after someone removed the Node's, and after the Node went.
		putBack, left int
	}{
		"on a period":        {clusterCIDR: "10.42.0.0/16", putBack: 1},
		"on Node changes":    {clusterCIDR: "10.42.0.0/16", onNodeChange: true},
		"wrong cluster CIDR": {clusterCIDR: "10.244.0.0/16", putBack: 1, left: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				nodes, routes := cluster.New(), &table{}
				defer Start(Config{
					Cluster: nodes, Machines: &recorder{}, Routes: routes, ClusterCIDR: netip.MustParsePrefix(c.clusterCIDR), RoutesOnNodeChange: c.onNodeChange,
				}).Stop()
				expect := func(when string, want int) {
					t.Helper()
					time.Sleep(time.Minute)
					synctest.Wait()
					if len(*routes) != want {
						t.Errorf("%s: routes %v, want %d", when, *routes, want)
					}
				}
				nodes.Add(machine.Node{Name: "a", Ready: true, PodCIDRs: []netip.Prefix{netip.MustParsePrefix("10.42.1.0/24")}})
				expect("after the Node came", 1)
				*routes = nil
				expect("after its route was removed", c.putBack)
				nodes.Edit("a", func(n *machine.Node) { n.InternalIPs = []netip.Addr{netip.MustParseAddr("10.0.0.2")} })
				expect("after its address changed", 1)
				nodes.Remove("a")
				expect("after it went", c.left)
			})
		})
	}
}
