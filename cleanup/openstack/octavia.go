package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"strings"

	"github.com/tidyscale/tidyscale/cleanup"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type balancers struct {
	client  *openstackclient.Client
	options Options
	changes locks
	habits  habits
	cache   memberCache
}

type loadBalancer struct {
	ID       string     `json:"id"`
	Name     string     `json:"name"`
	Status   string     `json:"provisioning_status"`
	Provider string     `json:"provider"`
	SubnetID string     `json:"vip_subnet_id"`
	PortID   string     `json:"vip_port_id"`
	VIP      netip.Addr `json:"vip_address"`
}

func (lb loadBalancer) busy() bool { return strings.HasPrefix(lb.Status, "PENDING_") }

type pool struct {
	ID        string                `json:"id"`
	Updated   string                `json:"updated_at"`
	MonitorID string                `json:"healthmonitor_id"`
	Balancers []struct{ ID string } `json:"loadbalancers"`
	MemberIDs []struct{ ID string } `json:"members"`

	balancer loadBalancer
	members  []member
}

type member struct {
	ID      string     `json:"id,omitempty"`
	Status  string     `json:"provisioning_status,omitempty"`
	Name    string     `json:"name,omitempty"`
	Address netip.Addr `json:"address"`
	Port    int        `json:"protocol_port"`
	memberSettings
}

// memberSettings travels in a Backend's Settings, as JSON under settingsKey.
type memberSettings struct {
	SubnetID       string   `json:"subnet_id,omitempty"`
	Weight         *int     `json:"weight,omitempty"`
	Backup         bool     `json:"backup,omitempty"`
	Enabled        *bool    `json:"admin_state_up,omitempty"`
	MonitorAddress string   `json:"monitor_address,omitempty"`
	MonitorPort    int      `json:"monitor_port,omitempty"`
	Tags           []string `json:"tags,omitempty"`
}

const (
	settingsKey   = "member"
	readsAtOnce   = 4
	pendingDelete = "PENDING_DELETE"
)

// Backends looks in every pool of the project: Octavia lists members no other way.
func (b *balancers) Backends(ctx context.Context, machines []machine.Machine) ([]cleanup.Backend, error) {
	lbs, err := b.loadBalancers(ctx)
	if errors.Is(err, openstackclient.ErrNoService) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	pools, err := b.pools(ctx, lbs)
	if err != nil {
		return nil, err
	}
	if err := b.readMembers(ctx, pools, machines); err != nil {
		return nil, err
	}
	subnets, err := readSubnets(ctx, b.client, subnetsOf(pools))
	if err != nil {
		return nil, err
	}
	var backends []cleanup.Backend
	for _, p := range pools {
		for _, m := range p.members {
			backends = append(backends, p.backend(m, locate(m, p.balancer, subnets, machines)))
		}
	}
	return backends, nil
}

func (p *pool) backend(m member, address machine.Address) cleanup.Backend {
	settings, _ := json.Marshal(m.memberSettings)
	return cleanup.Backend{
		Balancer: p.balancer.ID, BalancerName: p.balancer.Name, Pool: p.ID,
		ID: m.ID, Name: m.Name, Address: address, Port: m.Port,
		Settings: map[string]string{settingsKey: string(settings)},
	}
}

// locate says which subnet a member's address is in. Its subnet_id is only
// where the load balancer plugs in, and OCCM gives the same one to nodes of
// every subnet. An address beyond it is a machine's only if the name agrees.
func locate(m member, lb loadBalancer, subnets map[string]subnet, machines []machine.Machine) machine.Address {
	if via := subnets[cmp.Or(m.SubnetID, lb.SubnetID)]; via.CIDR.Contains(m.Address) {
		return machine.Address{Network: via.ID, IP: m.Address}
	}
	for _, candidate := range machines {
		for _, address := range candidate.Addresses {
			if address.IP == m.Address && candidate.Name != "" && m.isNamedFor(candidate.Name) {
				return address
			}
		}
	}
	return machine.Address{IP: m.Address}
}
