package openstack_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
)

func exampleTemplate(t *testing.T) string {
	return string(must(os.ReadFile("../../deploy/examples/heat/workers.yaml"))(t))
}

// startPlain runs tidyscale on a new stack of three, without Magnum.
func startPlain(t *testing.T, c *testCloud, template string) *run {
	t.Helper()
	const name = "plain"
	c.createStack(t, name, template, 3)
	section := c.Settings(t)
	section.Heat = []settings.HeatGroup{{Name: name, Stack: name, Group: cloudprovider.Group{Max: 5}}}
	return startWith(c.group(t, name, "size"), section)
}

func TestExampleStackScalesWithoutMagnum(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		r := startPlain(t, c, exampleTemplate(t))
		all := r.servers()
		if node := must(r.rig.Groups.TemplateNode(r.id))(t); node.Labels["node.kubernetes.io/instance-type"] != flavor {
			t.Errorf("the template has the labels %v", node.Labels)
		}

		r.delete(all[0])
		r.awaitResize()
		r.delete(all[1])
		r.increase(1)
		r.settle(2)
		r.delete(r.servers()...)
		r.settle(0)
		r.increase(1)
		r.settle(1)
	})
}

// kubernetes/autoscaler#1690: the file is the cloud controller manager's own.
func TestInTreeFlagsWorkWithTheControllersFileAndAnApplicationCredential(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		worker, g := c.nodeGroup(t, defaultWorker), c.prepare(t, extra, 2)
		id, secret := c.createCredential(t)
		flags := cloudprovider.InTree{ClusterName: cluster, CloudConfig: writeFile(t, fmt.Sprintf(`[Global]
auth-url=%s
application-credential-id=%s
application-credential-secret=%s
region=RegionOne

[Networking]
public-network-name=public

[BlockStorage]
ignore-volume-az=true
`, c.authURL, id, secret))}

		flags.Nodes = []string{"1:7:" + worker.UUID}
		named := startWith(g, must(settings.FromInTree(flags))(t)).rig
		if got := named.Groups.Groups(); len(got) != 1 || got[0].ID != defaultWorker+"-"+worker.UUID[:8] || got[0].Min != 1 || got[0].Max != 7 {
			t.Errorf("--nodes gave %+v", got)
		}
		named.Stop()

		flags.Nodes, flags.AutoDiscovery = nil, []string{"magnum:role=worker,master"}
		r := startWith(g, must(settings.FromInTree(flags))(t))
		if got := r.rig.Groups.Groups(); len(got) != 1 || got[0].ID != g.id || got[0].Min != 0 || got[0].Max != 30 {
			t.Fatalf("discovery gave %+v", got)
		}
		r.delete(r.servers()[0])
		r.settle(1)
	})
}
