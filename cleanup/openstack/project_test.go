package openstack_test

import (
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/cleanup"
	adapters "github.com/tidyscale/tidyscale/cleanup/openstack"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

type object = map[string]any

// project is a simulated cloud and its adapters. Every list has several pages.
type project struct {
	cleanup.Cloud
	t      *testing.T
	sim    *openstacksim.Cloud
	net    *network.Network
	client *openstackclient.Client
	wire   *sim.Wire
}

func inProject(t *testing.T, test func(*testing.T, *project)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &project{t: t, sim: openstacksim.New(0)}
		p.net = p.sim.Network()
		p.net.SetPageSize(2)
		p.client, p.wire = p.sim.Connect(t)
		p.Cloud = adapters.New(p.client, adapters.Options{Routers: []string{network.RouterID}, MaxRoutes: 30})
		test(t, p)
	})
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// send makes a request as the project's owner, and returns the id in the reply.
func (p *project) send(service *gophercloud.ServiceClient, method, path, key string, fields object) string {
	p.t.Helper()
	var reply map[string]struct{ ID string }
	_, err := service.Request(p.t.Context(), method, service.ServiceURL(path), &gophercloud.RequestOpts{ //nolint:bodyclose // The SDK closes it.
		JSONBody: object{key: fields}, JSONResponse: &reply, OkCodes: []int{http.StatusOK, http.StatusCreated},
	})
	return must(reply[key].ID, err)(p.t)
}

func (p *project) neutron(method, path, key string, fields object) string {
	p.t.Helper()
	return p.send(must(p.client.Network(p.t.Context()))(p.t), method, path, key, fields)
}

// octavia creates something and waits until the load balancer takes changes again.
func (p *project) octavia(path, key string, fields object) string {
	p.t.Helper()
	defer time.Sleep(time.Minute)
	return p.send(must(p.client.Octavia(p.t.Context()))(p.t), http.MethodPost, "lbaas/"+path, key, fields)
}

func (p *project) portOf(m machine.Machine) string {
	neutron := must(p.client.Network(p.t.Context()))(p.t)
	return must(openstackclient.List[struct{ ID string }](p.t.Context(), neutron, map[string][]string{"device_id": {m.ID}}, "ports"))(p.t)[0].ID
}

// host boots a server that is a Node, and may be a member of the Service's pool.
func (p *project) host(name string, member bool) cleanup.Host {
	server := p.sim.AddServer(name)
	if member {
		p.net.AddBackend(server)
	}
	return cleanup.Host{
		Node:    &machine.Node{Name: name, ProviderID: server.ProviderID, InternalIPs: []netip.Addr{server.IP}},
		Machine: machine.Machine{ID: server.ID, Name: name, Addresses: []machine.Address{{Network: network.SubnetID, IP: server.IP}}},
	}
}

func (p *project) backends() []cleanup.Backend {
	p.t.Helper()
	return must(p.Balancers.Backends(p.t.Context(), nil))(p.t)
}

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}
