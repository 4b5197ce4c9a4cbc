package sweep

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// candidate is a route or a backend that is provably this cluster's.
type candidate struct {
	hook     string
	leftover cleanup.Leftover
	target   liveness.Target
	evidence []string
	// inherited is set for a stale route whose gateway is now a Node's.
	inherited bool
}

// id differs for a backend that was made anew between two reads.
func (c candidate) id() string {
	id := c.hook + " " + c.leftover.Key
	if b := c.leftover.Backend; b != nil {
		id += " " + b.ID
	}
	return id
}

// ownRoutes returns the routes that are provably this cluster's, and a note if
// others lead to its pod range. Routes have no owner, and clusters share both
// routers and default pod ranges, so the destination alone proves nothing.
func ownRoutes(tables []cleanup.RouteTable, podCIDRs []netip.Prefix, c *liveness.Snapshot) (own []candidate, notes []string) {
	sole, unproven := soleSubnet(tables, c), 0
	for _, table := range tables {
		for _, route := range table.Routes {
			pods := slices.IndexFunc(podCIDRs, func(p netip.Prefix) bool { return cleanup.Within(route.Destination, []netip.Prefix{p}) })
			if pods < 0 {
				continue
			}
			home := homeOf(route.Gateway, table.Subnets, sole, c)
			if home == "" {
				unproven++
				continue
			}
			own = append(own, candidate{
				hook: cleanup.RoutesHook, leftover: cleanup.RouteLeftover(route), target: liveness.OfRoute(route),
				evidence: []string{fmt.Sprintf("%s is in the pod range %s", route.Destination, podCIDRs[pods]), home},
			})
		}
	}
	switch {
	case unproven > 0 && c.Nodes == nil:
		notes = append(notes, fmt.Sprintf("Routes to the pod range that are not swept: %d. Without Kubernetes, nothing shows which of several subnets is this cluster's.", unproven))
	case unproven > 0:
		notes = append(notes, fmt.Sprintf("Routes to the pod range that are not swept: %d. No Node lives in their gateways' subnets.", unproven))
	}
	return own, notes
}

// soleSubnet returns the one subnet that the cluster can be in, for want of
// Nodes that show it: the only one, or the only one with machines. Otherwise it
// returns the zero prefix.
func soleSubnet(tables []cleanup.RouteTable, c *liveness.Snapshot) netip.Prefix {
	var subnets []netip.Prefix
	for _, table := range tables {
		subnets = append(subnets, table.Subnets...)
	}
	if len(subnets) > 1 {
		subnets = slices.DeleteFunc(subnets, func(subnet netip.Prefix) bool { return !c.AnyMachineIn(subnet) })
	}
	if len(c.Hosts) > 0 || len(subnets) != 1 {
		return netip.Prefix{}
	}
	return subnets[0]
}

// homeOf returns the proof that a gateway is in the cluster's subnet, or "".
func homeOf(gateway machine.Address, subnets []netip.Prefix, sole netip.Prefix, c *liveness.Snapshot) string {
	for _, subnet := range subnets {
		switch {
		case !subnet.Contains(gateway.IP):
		case c.Inhabits(gateway.Network, subnet):
			return fmt.Sprintf("%s is in %s, where the cluster's Nodes live", gateway.IP, subnet)
		case subnet == sole:
			return fmt.Sprintf("%s is in %s, the only subnet in use", gateway.IP, subnet)
		}
	}
	return ""
}

// ownBackends returns the backends in the pools of this cluster's Services that
// may be dead, and a note for each Service that has opted out.
func ownBackends(balancers []cleanup.Balancer, c *liveness.Snapshot) (own []candidate, notes []string) {
	for i, allowed := range liveness.Allowed(balancers) {
		b := balancers[i]
		service := b.Service.Namespace + "/" + b.Service.Name
		if allowed != cleanup.Enforce {
			notes = append(notes, fmt.Sprintf("The backends of Service %s are not swept: it, or a Service that shares its pools, has the annotation %s.", service, liveness.ModeAnnotation))
			continue
		}
		for _, backend := range b.Backends {
			inPool := backend.Balancer == b.ID && slices.Contains(b.Pools, backend.Pool)
			if inPool && c.Local(backend) && !c.Lists(liveness.OfBackend(backend)) {
				own = append(own, candidate{
					hook: cleanup.BackendsHook, leftover: cleanup.BackendLeftover(backend), target: liveness.OfBackend(backend),
					evidence: []string{"its pool serves Service " + service},
				})
			}
		}
	}
	return own, notes
}

// unfoundNotes names the Services whose load balancer could not be swept.
func unfoundNotes(services []*corev1.Service, balancers []cleanup.Balancer) []string {
	var notes []string
	for _, s := range services {
		i := slices.IndexFunc(balancers, func(b cleanup.Balancer) bool { return b.Service.UID == s.UID })
		why := "this account has no load balancer for it"
		if i >= 0 {
			why = balancers[i].Problem
		}
		if why != "" && s.Annotations[liveness.ModeAnnotation] != string(cleanup.Off) {
			notes = append(notes, fmt.Sprintf("The backends of Service %s/%s are not swept: %s.", s.Namespace, s.Name, why))
		}
	}
	return notes
}

// deadAmong returns, once each, the candidates that a probed snapshot proves dead,
// and a note if routes that look stale can't be proved so.
func deadAmong(own []candidate, c *liveness.Snapshot, tables []cleanup.RouteTable) (dead []candidate, notes []string) {
	usesRoutes := c.UsesRoutes(tables)
	have, unproven := map[string]bool{}, 0
	for _, cand := range own {
		proof, route := c.Dead(cand.target), cand.leftover.Route
		leadsToNoPods := route != nil && usesRoutes && !c.Nodes.HavePodRange(route.Destination)
		if proof == "" && leadsToNoPods {
			heir := c.Heir(*route, tables)
			if heir == nil {
				unproven++
				continue
			}
			cand.inherited = true
			proof = fmt.Sprintf("no Node has %s, and %s now belongs to Node %s, which has another pod range", route.Destination, route.Gateway.IP, heir.Name)
		}
		if proof != "" && !have[cand.id()] && !awaited(cand, c.Nodes, c.Nodes) {
			have[cand.id()] = true
			cand.evidence = append(slices.Clone(cand.evidence), proof)
			dead = append(dead, cand)
		}
	}
	if unproven > 0 {
		notes = append(notes, fmt.Sprintf("Routes to pod ranges that no Node has, which are not swept: %d. "+
			"What has their gateways is not a Node with a pod range that is routed. It may be using them, or be another cluster's machine.", unproven))
	}
	return dead, notes
}

// awaited reports whether a route may be meant for a Node that has its
// destination, and has no address yet or is newer than the read.
func awaited(c candidate, now, read *machine.Nodes) bool {
	route := c.leftover.Route
	return route != nil && slices.ContainsFunc(now.All(), func(n *machine.Node) bool {
		if !n.HasPodRange(route.Destination) {
			return false
		}
		known := read.Named(n.Name)
		return known == nil || known.UID != n.UID || len(n.InternalIPs)+len(n.ExternalIPs) == 0
	})
}
