package linode

import (
	"context"
	"slices"
	"time"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Backends reads every NodeBalancer in the machines' regions.
func (b balancers) Backends(ctx context.Context, machines []machine.Machine) ([]cleanup.Backend, error) {
	addresses := addressesOf(machines)
	near, err := b.near(ctx, addresses)
	if err != nil {
		return nil, err
	}
	return b.search(ctx, near, addresses, time.Time{})
}

// BackendsOf is what the backends hook calls. In a large account it reads only
// the NodeBalancers that may have one of the machines.
func (b balancers) BackendsOf(ctx context.Context, survey cleanup.Survey) ([]cleanup.Backend, error) {
	var (
		machines []machine.Machine
		newest   time.Time
	)
	for _, d := range survey.Departures {
		machines, newest = append(machines, d.Machine), retry.Latest(newest, d.Began)
	}
	addresses := addressesOf(machines)
	near, err := b.near(ctx, addresses)
	if err != nil {
		return nil, err
	}
	candidates, err := b.candidates(ctx, near, survey, addresses)
	if err != nil {
		return nil, err
	}
	return b.search(ctx, candidates, addresses, newest)
}

func addressesOf(machines []machine.Machine) map[machine.Address]bool {
	addresses := map[machine.Address]bool{}
	for _, one := range machines {
		for _, address := range one.Addresses {
			addresses[address] = true
		}
	}
	return addresses
}

// near returns the NodeBalancers in the regions of the addresses.
func (b balancers) near(ctx context.Context, addresses map[machine.Address]bool) ([]linodeclient.Balancer, error) {
	if len(addresses) == 0 {
		return nil, nil
	}
	regions := map[string]bool{}
	for address := range addresses {
		region, _ := locate(address)
		regions[region] = true
	}
	all, err := b.list(ctx)
	return slices.DeleteFunc(all, func(balancer linodeclient.Balancer) bool { return !regions[balancer.Region] }), err
}

func (b balancers) list(ctx context.Context) ([]linodeclient.Balancer, error) {
	all, err := b.client.Balancers(ctx)
	if err == nil {
		b.memory.forgetDeleted(all)
	}
	return all, err
}

// search goes on where a long search stopped. The backends of 200 Services take
// longer to list than one call may last, so starting over would never end.
// What was read before since may lack a backend, and is read again.
func (b balancers) search(ctx context.Context, candidates []linodeclient.Balancer, addresses map[machine.Address]bool, since time.Time) ([]cleanup.Backend, error) {
	readings := b.memory.takeUnfinished(since)
	var all []cleanup.Backend
	for _, balancer := range candidates {
		if _, done := readings[balancer.ID]; !done {
			v, err := b.read(ctx, balancer, func(linodego.NodeBalancerConfig) bool { return true })
			if err != nil {
				b.memory.keepUnfinished(readings)
				return nil, err
			}
			readings[balancer.ID] = reading{time.Now(), v.backends}
		}
		all = append(all, readings[balancer.ID].backends...)
	}
	return slices.DeleteFunc(all, func(backend cleanup.Backend) bool { return !addresses[backend.Address] }), nil
}
