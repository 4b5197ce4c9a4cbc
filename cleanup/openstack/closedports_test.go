package openstack_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"testing"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/machine"
)

func (p *project) closedPorts(hosts ...cleanup.Host) []cleanup.ClosedPort {
	return p.serving(p.net.Service(), hosts...)[0].ClosedPorts
}

func (p *project) groupsOf(portID string) []string {
	type port struct {
		Groups []string `json:"security_groups"`
	}
	return must(openstackclient.Get[port](p.t.Context(), must(p.client.Network(p.t.Context()))(p.t), "port", "ports", portID))(p.t).Groups
}

// plugged returns a Node at that address, on a port with further fields.
func (p *project) plugged(id, subnet, ip string, fields object) cleanup.Host {
	fields["network_id"], fields["fixed_ips"] = network.NetworkID, []object{{"subnet_id": subnet, "ip_address": ip}}
	p.net.Attach(p.neutron(http.MethodPost, "ports", "port", fields), id)
	return cleanup.Host{
		Node:    &machine.Node{Name: id, InternalIPs: []netip.Addr{netip.MustParseAddr(ip)}},
		Machine: machine.Machine{ID: id, Addresses: []machine.Address{address(subnet, ip)}},
	}
}

// kubernetes/cloud-provider-openstack#2058
func TestAPortIsClosedWhereTheControllerManagerWouldAttachTheGroup(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		other := p.neutron(http.MethodPost, "subnets", "subnet", object{"network_id": network.NetworkID, "cidr": "192.0.2.0/24"})
		open, closed, excluded := p.host("open", true), p.host("closed", false), p.host("excluded", false)
		want := p.portOf(closed.Machine)
		p.plugged(closed.Machine.ID, network.SubnetID, "10.0.1.1", object{})
		unfiltered := p.plugged("unfiltered", network.SubnetID, "10.0.1.2", object{"port_security_enabled": false})
		elsewhere := p.plugged("elsewhere", other, "192.0.2.9", object{})
		hosts := []cleanup.Host{open, closed, unfiltered, elsewhere}
		for _, host := range hosts {
			host.Node.Labels = "edge=yes"
		}
		service := p.net.Service()
		service.Annotations[annotationPrefix+"node-selector"] = "edge"

		b := p.serving(service, append(hosts, excluded)...)[0]
		if !slices.Equal(b.ClosedPorts, []cleanup.ClosedPort{{ID: want, MachineID: closed.Machine.ID, Group: b.Rules[0].Group}}) {
			t.Errorf("closed are %v, want only %s", b.ClosedPorts, want)
		}
	})
}

func TestReadsDoNotGrowWithTheNodes(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.net.SetPageSize(1000)
		hosts := []cleanup.Host{p.host("member", true)}
		p.closedPorts(hosts...)
		requests := func() int {
			before := len(p.wire.Requests())
			if closed := p.closedPorts(hosts...); len(closed) != len(hosts)-1 {
				t.Errorf("%d of %d ports are closed", len(closed), len(hosts))
			}
			return len(p.wire.Requests()) - before
		}
		few := requests()
		for i := range 200 {
			hosts = append(hosts, p.host(fmt.Sprint("node-", i), false))
		}
		if many := requests(); many != few {
			t.Errorf("%d requests for one Node, and %d for all", few, many)
		}
	})
}

func TestOpeningAPortKeepsItsOtherGroups(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		host := p.host("node", false)
		closed := p.closedPorts(host)[0]
		var groups []string
		addGroup := func() {
			groups = append(groups, p.neutron(http.MethodPost, "security-groups", "security_group", object{"name": "other"}))
			p.neutron(http.MethodPut, "ports/"+closed.ID, "port", object{"security_groups": groups})
		}
		addGroup()
		p.after(1, http.MethodGet, closed.ID, func() {
			addGroup()
			p.net.LosePortUpdates(2)
		})
		for range 2 {
			must(0, p.firewall().OpenPort(t.Context(), closed))(t)
		}
		if got := p.groupsOf(closed.ID); len(got) != 3 || !slices.Equal(got, append(groups, closed.Group)) || len(p.closedPorts(host)) > 0 {
			t.Errorf("the port has the groups %v, want %v and %s", got, groups, closed.Group)
		}
	})
}

func TestAPortThatAnotherServerNowHasStaysClosed(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		closed := p.closedPorts(p.host("node", false))[0]
		p.net.Attach(closed.ID, "stranger")
		if err := p.firewall().OpenPort(t.Context(), closed); err == nil || len(p.groupsOf(closed.ID)) > 0 {
			t.Errorf("got %v, and the groups %v", err, p.groupsOf(closed.ID))
		}
	})
}

func TestEveryRepairCanBeWithdrawn(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		service, host := p.net.Service(), p.host("node", false)
		service.Spec.HealthCheckNodePort = 32000
		b := p.serving(service, host)[0]
		ctx := precondition.Unless(t.Context(), func() (bool, error) { return true, nil })
		for i, err := range []error{
			p.firewall().AddRule(ctx, b.MissingRules[0]), p.firewall().OpenPort(ctx, b.ClosedPorts[0]), p.Balancers.AddBackend(ctx, b.Wanted[0]),
		} {
			if !errors.Is(err, precondition.ErrWithdrawn) {
				t.Errorf("repair %d: got %v", i, err)
			}
		}
		if now := p.serving(service, host)[0]; len(now.MissingRules) != 1 || len(now.ClosedPorts) != 1 || len(now.Backends) != 0 {
			t.Errorf("the cloud has changed: %+v", now)
		}
	})
}
