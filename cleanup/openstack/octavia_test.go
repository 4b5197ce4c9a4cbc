package openstack_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	adapters "github.com/tidyscale/tidyscale/cleanup/openstack"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func (p *project) serving(service *corev1.Service, hosts ...cleanup.Host) []cleanup.Balancer {
	p.t.Helper()
	return must(p.Balancers.Serving(p.t.Context(), []*corev1.Service{service}, hosts))(p.t)
}

func (p *project) addMember(fields object) {
	p.octavia("pools/"+p.serving(p.net.Service())[0].Pools[0]+"/members", "member", fields)
}

func TestTwoWritersRemoveManyMembersAtOnce(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		for i := range 9 {
			p.host(fmt.Sprint("node-", i), true)
		}
		backends := p.backends()
		writers := []cleanup.Balancers{p.Balancers, adapters.New(p.client, adapters.Options{}).Balancers}
		var removals sync.WaitGroup
		for i, backend := range backends[1:] {
			removals.Go(func() {
				if err := writers[i%2].RemoveBackend(t.Context(), backend); err != nil {
					t.Error(err)
				}
			})
		}
		removals.Wait()
		if left := p.backends(); len(left) != 1 || left[0].ID != backends[0].ID {
			t.Errorf("left %v", left)
		}
	})
}

func TestANewerMemberAtTheSameAddressIsSpared(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		server := sim.Server{IP: netip.MustParseAddr("10.0.0.9")}
		p.net.AddBackend(server)
		stale := p.backends()[0]
		p.net.DropBackend(server)
		p.net.AddBackend(server)
		if err := p.Balancers.RemoveBackend(t.Context(), stale); err != nil || len(p.backends()) != 1 {
			t.Errorf("got %v, leaving %v", err, p.backends())
		}
	})
}

func TestALoadBalancerInErrorNeedsAPerson(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.host("node", true)
		p.net.Break(network.BalancerID)
		if err := p.Balancers.RemoveBackend(t.Context(), p.backends()[0]); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "fails it over") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMemberThatEndsInErrorIsNotCalledAdded(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.net.FailMembers()
		wanted := p.serving(p.net.Service(), p.host("node", false))[0].Wanted[0]
		if err := p.Balancers.AddBackend(t.Context(), wanted); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "takes no traffic") {
			t.Errorf("got %v", err)
		}
	})
}

func TestARestoredMemberIsAsItWas(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.addMember(object{
			"name": "node", "address": "10.0.0.9", "protocol_port": 30080, "weight": 0, "backup": true,
			"admin_state_up": false, "monitor_port": 32000, "monitor_address": "10.0.0.8", "tags": []string{"a"},
		})
		before := p.backends()[0]
		must(0, p.Balancers.RemoveBackend(t.Context(), before))(t)
		must(0, p.Balancers.AddBackend(t.Context(), before))(t)
		after := p.backends()[0]
		want := `{"weight":0,"backup":true,"admin_state_up":false,"monitor_address":"10.0.0.8","monitor_port":32000,"tags":["a"]}`
		if after.Name != "node" || after.Address != address(network.SubnetID, "10.0.0.9") || after.Settings["member"] != want {
			t.Errorf("got %+v", after)
		}
	})
}

func TestAMemberBeyondItsSubnetIsAMachinesOnlyByName(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		routed := machine.Machine{Name: "Far", Addresses: []machine.Address{address("routed", "192.0.2.9")}}
		for port, name := range []string{"far", "member_far_192.0.2.9_1", "another"} {
			p.addMember(object{"name": name, "address": "192.0.2.9", "protocol_port": port, "subnet_id": network.SubnetID})
		}
		var got []string
		for _, backend := range must(p.Balancers.Backends(t.Context(), []machine.Machine{routed}))(t) {
			got = append(got, backend.Address.Network)
		}
		if want := []string{"routed", "routed", ""}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestACloudWithoutOctaviaHasNoBackends(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.sim.SetCatalog(openstacksim.Catalog{Omit: []string{"load-balancer"}})
		if backends, served := p.backends(), p.serving(p.net.Service(), p.host("node", true)); len(backends)+len(served) > 0 {
			t.Errorf("got %v and %v", backends, served)
		}
	})
}
