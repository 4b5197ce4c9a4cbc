package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/cleanup"
	cloud "github.com/tidyscale/tidyscale/internal/cloud/openstack"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type balancers struct {
	client  *cloud.Client
	options Options
	changes turns
	habits  habits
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

// Backends reads every pool of the project: Octavia lists members no other way.
func (b *balancers) Backends(ctx context.Context, machines []machine.Machine) ([]cleanup.Backend, error) {
	lbs, err := b.loadBalancers(ctx)
	if errors.Is(err, cloud.ErrNoService) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	pools, err := b.pools(ctx, lbs)
	if err != nil {
		return nil, err
	}
	if err := b.readMembers(ctx, pools); err != nil {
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

// loadBalancers reads the project's own, without those that are being deleted.
func (b *balancers) loadBalancers(ctx context.Context) ([]loadBalancer, error) {
	lbs, err := listOwn[loadBalancer](ctx, b.client, "loadbalancers")
	return slices.DeleteFunc(lbs, func(lb loadBalancer) bool { return lb.Status == pendingDelete || lb.Status == "DELETED" }), err
}

// pools reads the load balancers' pools, without their members.
func (b *balancers) pools(ctx context.Context, lbs []loadBalancer) ([]*pool, error) {
	if len(lbs) == 0 {
		return nil, nil
	}
	pools, err := listOwn[*pool](ctx, b.client, "pools")
	return slices.DeleteFunc(pools, func(p *pool) bool {
		at := slices.IndexFunc(lbs, func(lb loadBalancer) bool { return len(p.Balancers) > 0 && p.Balancers[0].ID == lb.ID })
		if at >= 0 {
			p.balancer = lbs[at]
		}
		return at < 0
	}), err
}

// listOwn names the project, or an administrator would get every project's.
func listOwn[T any](ctx context.Context, client *cloud.Client, collection string) ([]T, error) {
	octavia, err := client.Octavia(ctx)
	if err != nil {
		return nil, err
	}
	session, err := client.Session(ctx)
	if err != nil {
		return nil, err
	}
	items, err := cloud.List[T](ctx, octavia, url.Values{"project_id": {session.Project.ID}}, "lbaas", collection)
	if cloud.Status(err) == http.StatusForbidden {
		return nil, fmt.Errorf("listing %s: %w; grant the role load-balancer_member, or set loadBalancers.ignore", collection, err)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", collection, err)
	}
	return items, nil
}

func (b *balancers) readMembers(ctx context.Context, pools []*pool) error {
	octavia, err := b.client.Octavia(ctx)
	if err != nil {
		return err
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for _, p := range pools {
		if len(p.MemberIDs) > 0 {
			reads.Go(func() error { return p.readMembers(readCtx, octavia) })
		}
	}
	return reads.Wait()
}

// subnetsOf returns the ids of the subnets that the pools' members may be on.
func subnetsOf(pools []*pool) (ids []string) {
	for _, p := range pools {
		ids = append(ids, p.balancer.SubnetID)
		for _, m := range p.members {
			ids = append(ids, m.SubnetID)
		}
	}
	return ids
}

func (p *pool) readMembers(ctx context.Context, octavia *gophercloud.ServiceClient) (err error) {
	p.members, err = cloud.List[member](ctx, octavia, nil, "lbaas", "pools", p.ID, "members")
	if fault.Is(err, fault.NotFound) {
		return fault.Errorf(fault.TryLater, "pool %s was deleted while it was being read", p.ID)
	}
	if err != nil {
		return fmt.Errorf("listing the members of pool %s: %w", p.ID, err)
	}
	return nil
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
