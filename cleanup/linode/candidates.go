package linode

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// fewBalancers is how many are read with no sign that they have the machine.
	// Each takes a list for every port, of the 200 that a minute allows.
	fewBalancers = 10
	// siblings is how many of the Nodes that stay are asked for their NodeBalancers.
	siblings = 2
)

// candidates returns those of near that may have one of the addresses. The API
// can't search for a backend, so in a large account it goes by clues.
func (b balancers) candidates(ctx context.Context, near []linodeclient.Balancer, survey cleanup.Survey, addresses map[machine.Address]bool) ([]linodeclient.Balancer, error) {
	cheaperThanAsking := 2*len(near) <= len(survey.Departures)
	if len(near) <= fewBalancers || cheaperThanAsking {
		return near, nil
	}

	listed, err := b.listedFor(ctx, survey)
	if err != nil {
		return nil, err
	}
	attached, err := b.attachedTo(ctx, addresses, idsOf(near))
	if err != nil {
		return nil, err
	}
	// A Linode's own list may omit VPC backends. Services make up for that, but
	// without Kubernetes there are none to go by.
	if len(attached) > fewBalancers && survey.Live != nil {
		attached = nil
	}
	serving, seen := b.memory.servingIDs(), seenBefore(survey)
	return slices.DeleteFunc(near, func(balancer linodeclient.Balancer) bool {
		id := balancer.ID
		candidate := listed[id] || attached[id] || serving[id] || seen[id]
		return !candidate
	}), nil
}

// seenBefore returns those that had a backend while the machine existed.
func seenBefore(survey cleanup.Survey) map[int]bool {
	ids := map[int]bool{}
	for _, d := range survey.Departures {
		for _, leftover := range d.Seen {
			if id, err := strconv.Atoi(leftover.Backend.Balancer); err == nil {
				ids[id] = true
			}
		}
	}
	return ids
}

// listedFor asks each Linode for its NodeBalancers. One that is gone has no
// list, so its siblings stand in: the CCM gives a NodeBalancer every Node.
func (b balancers) listedFor(ctx context.Context, survey cleanup.Survey) (map[int]bool, error) {
	var leaving []string
	for _, d := range survey.Departures {
		leaving = append(leaving, d.Machine.ID)
	}
	gone := survey.Step == cleanup.After || survey.Step == cleanup.Recheck
	if gone {
		return b.balancersOf(ctx, oldestSiblings(survey.Live))
	}
	return b.balancersOf(ctx, leaving)
}

func (b balancers) balancersOf(ctx context.Context, machineIDs []string) (map[int]bool, error) {
	ids := map[int]bool{}
	for _, machineID := range machineIDs {
		instance, err := parseID("Linode", machineID)
		if err != nil {
			return nil, err
		}
		listed, err := b.client.BalancersOf(ctx, instance)
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
		maps.Copy(ids, idsOf(listed))
	}
	return ids, nil
}

// oldestSiblings returns the machines that even a stalled CCM has made backends.
func oldestSiblings(live *machine.Nodes) (machineIDs []string) {
	nodes := slices.Clone(live.All())
	slices.SortStableFunc(nodes, func(a, b *machine.Node) int { return a.Created.Compare(b.Created) })
	for _, node := range nodes {
		id, onLinode := linodeclient.Naming.Parse(node.ProviderID)
		serves := node.Ready && !node.Condemned && !node.Labels.Has(corev1.LabelNodeExcludeBalancers)
		if onLinode && serves && len(machineIDs) < siblings {
			machineIDs = append(machineIDs, id)
		}
	}
	return machineIDs
}

// attachedTo returns the NodeBalancers in the subnets of those addresses that
// are in a VPC. Where the subnets can't be read, any of near may be.
func (b balancers) attachedTo(ctx context.Context, addresses map[machine.Address]bool, near map[int]bool) (map[int]bool, error) {
	byVPC := map[int][]netip.Addr{}
	for address := range addresses {
		if vpc, ok := vpcOf(address); ok {
			byVPC[vpc] = append(byVPC[vpc], address.IP)
		}
	}
	ids := map[int]bool{}
	for vpc, ips := range byVPC {
		subnets, err := b.client.Subnets(ctx, vpc)
		if fault.IsDenied(err) || fault.Is(err, fault.NotFound) {
			return near, nil
		}
		if err != nil {
			return nil, err
		}
		for _, subnet := range subnets {
			if cidr, _ := netip.ParsePrefix(subnet.IPv4); !slices.ContainsFunc(ips, cidr.Contains) {
				continue
			}
			for _, balancer := range subnet.Nodebalancers {
				ids[balancer.ID] = true
			}
		}
	}
	return ids, nil
}
