package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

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
	if err != nil {
		return nil, err
	}
	b.cache.keepOnly(pools)
	return slices.DeleteFunc(pools, func(p *pool) bool {
		at := slices.IndexFunc(lbs, func(lb loadBalancer) bool { return len(p.Balancers) > 0 && p.Balancers[0].ID == lb.ID })
		if at >= 0 {
			p.balancer = lbs[at]
		}
		return at < 0
	}), nil
}

// listOwn names the project, or an administrator would get every project's.
func listOwn[T any](ctx context.Context, client *openstackclient.Client, collection string) ([]T, error) {
	octavia, err := client.Octavia(ctx)
	if err != nil {
		return nil, err
	}
	session, err := client.Session(ctx)
	if err != nil {
		return nil, err
	}
	items, err := openstackclient.List[T](ctx, octavia, url.Values{"project_id": {session.Project.ID}}, "lbaas", collection)
	if openstackclient.Status(err) == http.StatusForbidden {
		return nil, fmt.Errorf("listing %s: %w; grant the role load-balancer_member, or set loadBalancers.ignore", collection, err)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", collection, err)
	}
	return items, nil
}

// readMembers fills in the pools' members. Those of leaving machines are always
// read anew, because they may have to be put back with every setting as it was.
func (b *balancers) readMembers(ctx context.Context, pools []*pool, leaving []machine.Machine) error {
	octavia, err := b.client.Octavia(ctx)
	if err != nil {
		return err
	}
	leavingIPs := map[netip.Addr]bool{}
	for _, m := range leaving {
		for _, address := range m.Addresses {
			leavingIPs[address.IP] = true
		}
	}
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for _, p := range pools {
		members, known := b.cache.recall(p)
		if known && !slices.ContainsFunc(members, func(m member) bool { return leavingIPs[m.Address] }) {
			p.members = members
			continue
		}
		reads.Go(func() error {
			if err := p.readMembers(readCtx, octavia); err != nil {
				return err
			}
			b.cache.store(p)
			return nil
		})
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
	p.members, err = openstackclient.List[member](ctx, octavia, nil, "lbaas", "pools", p.ID, "members")
	if fault.Is(err, fault.NotFound) {
		return fault.Errorf(fault.TryLater, "pool %s was deleted while it was being read", p.ID)
	}
	if err != nil {
		return fmt.Errorf("listing the members of pool %s: %w", p.ID, err)
	}
	return nil
}
