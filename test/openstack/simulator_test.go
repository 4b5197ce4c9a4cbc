//go:build !openstack

package openstack_test

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/openstack"
)

const (
	flavor       = openstack.FlavorName
	randomChains = 30
)

var cancellations = map[string]openstack.Cancellation{"Heat goes on": openstack.NoCancellation, "Heat cancels": openstack.CancelAtMembers}

// scenario runs a test on a fresh simulator that is laid out like the lab.
func scenario(t *testing.T, test func(*testing.T, *testCloud)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		simulator := openstack.New(0)
		simulator.AddNodeGroup(openstack.NodeGroup{Name: defaultWorker, Size: 2})
		simulator.AddNodeGroup(openstack.NodeGroup{Name: extra, Size: 1, Max: 30})
		c := &testCloud{Sim: simulator, transport: sim.NewTestWire(t, simulator), authURL: sim.URL + openstack.AuthPath, password: openstack.Password}
		c.trust = fmt.Sprintf("[Global]\nauth-url=%s\nuser-id=%s\npassword=%s\ntrust-id=%s\nregion=%s\n",
			c.authURL, openstack.TrusteeID, openstack.TrusteePassword, openstack.TrustID, openstack.Region)
		c.connect(t)
		test(t, c)
	})
}

func (c *testCloud) setFaults(_ *testing.T, faults openstack.Faults) { c.Sim.SetFaults(faults) }

func (c *testCloud) createStack(_ *testing.T, name, template string, size int) {
	c.Sim.AddStack(openstack.Stack{Name: name, Template: template, Resource: "workers", Parameters: map[string]string{"size": strconv.Itoa(size), "flavor": flavor}})
}

func (c *testCloud) createCredential(*testing.T) (id, secret string) {
	return openstack.CredentialID, openstack.CredentialSecret
}

// useOVN takes extraroute-atomic away from Neutron.
func (c *testCloud) useOVN() { c.Sim.Network().DropAtomicRoutes() }
