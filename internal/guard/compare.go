package guard

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/census"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// defect is a fault as one check sees it.
type defect struct {
	kind Kind
	// key is the same at every check.
	key  string
	what string
	// At most one of backend and rule is set: what the guard may add itself.
	backend *cleanup.Backend
	host    cleanup.Host
	rule    *cleanup.Rule
}

func (d defect) addable() bool { return d.backend != nil || d.rule != nil }

// eligible reports whether a Node belongs in load balancers. It is stricter
// than a cloud controller manager, whose extra backends are no fault.
func eligible(n *machine.Node) bool {
	return n.Ready && !n.Condemned && !n.Terminating && !n.Labels.Has(corev1.LabelNodeExcludeBalancers)
}

// compare returns what is wrong with a load balancer. hosts are the eligible ones.
func compare(b cleanup.Balancer, c *census.Census, hosts []cleanup.Host) []defect {
	var (
		dead        []defect
		present     = map[string]bool{}
		taken, live = map[string]int{}, map[string]int{}
		believed    = c.Doubt() == ""
	)
	for _, backend := range b.Backends {
		present[backend.Key()] = true
		taken[backend.Pool]++
		proof := c.Dead(census.OfBackend(backend))
		if proof == "" || !believed {
			live[backend.Pool]++
			continue
		}
		dead = append(dead, defect{kind: DeadBackend, key: backend.Key(), what: fmt.Sprintf("%s is dead (%s)", backend, proof)})
	}

	var defects []defect
	for _, pool := range b.Pools {
		if live[pool] == 0 {
			what := fmt.Sprintf("pool %s of load balancer %s has no live backend", pool, cmp.Or(b.Name, b.ID))
			defects = append(defects, defect{kind: EmptyPool, key: pool, what: what})
		}
	}
	for _, rule := range b.MissingRules {
		d := defect{kind: MissingRule, key: rule.Group + "/" + rule.String(), what: rule.String() + " is missing"}
		if asksFor(b.Service, rule, c.Hosts) {
			d.rule = &rule
		}
		defects = append(defects, d)
	}
	for _, backend := range b.Wanted {
		if present[backend.Key()] {
			continue
		}
		host, ok := hostOf(backend, hosts)
		if !ok {
			continue
		}
		present[backend.Key()] = true
		d := defect{kind: MissingBackend, key: backend.Key(), what: fmt.Sprintf("%s is missing for Node %s", backend, host.Node.Name)}
		if taken[backend.Pool]++; b.Limit > 0 && taken[backend.Pool] > b.Limit {
			d.what += fmt.Sprintf(", and the limit of %d is reached", b.Limit)
		} else {
			d.backend, d.host = &backend, host
		}
		defects = append(defects, d)
	}
	return append(defects, dead...)
}

// hostOf finds the Node that a wanted backend is for, so that it can be looked
// at again just before the backend is added.
func hostOf(b cleanup.Backend, hosts []cleanup.Host) (cleanup.Host, bool) {
	i := slices.IndexFunc(hosts, func(h cleanup.Host) bool {
		if b.MachineID != "" {
			return h.Machine.ID == b.MachineID
		}
		return slices.Contains(h.Machine.Addresses, b.Address)
	})
	if i < 0 && b.MachineID == "" {
		i = slices.IndexFunc(hosts, func(h cleanup.Host) bool { return h.Node.Has(b.Address.IP) })
	}
	if i < 0 {
		return cleanup.Host{}, false
	}
	return hosts[i], true
}

// asksFor is a second opinion on the adapter, since a wrong rule opens a
// firewall. The port must be the Service's, and the source one of its ranges
// or, for a load balancer that proxies, a subnet of the Nodes.
func asksFor(s *corev1.Service, rule cleanup.Rule, hosts []cleanup.Host) bool {
	nodeSubnet := rule.Source.Bits() > 0 && slices.ContainsFunc(hosts, func(h cleanup.Host) bool {
		return slices.ContainsFunc(h.Machine.Addresses, func(a machine.Address) bool { return rule.Source.Contains(a.IP) })
	})
	if rule.Port == 0 {
		return false
	}
	if rule.Port == int(s.Spec.HealthCheckNodePort) && rule.Protocol == corev1.ProtocolTCP {
		return nodeSubnet
	}
	return (nodeSubnet || admits(s, rule.Source)) && slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool {
		return int(p.NodePort) == rule.Port && cmp.Or(p.Protocol, corev1.ProtocolTCP) == rule.Protocol
	})
}

// admits reports whether a Service's source ranges hold all of source.
func admits(s *corev1.Service, source netip.Prefix) bool {
	ranges := s.Spec.LoadBalancerSourceRanges
	if len(ranges) == 0 {
		annotation := strings.TrimSpace(s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey])
		if annotation == "" {
			return source.IsValid()
		}
		ranges = strings.Split(annotation, ",")
	}
	return slices.ContainsFunc(ranges, func(text string) bool {
		allowed, err := netip.ParsePrefix(strings.TrimSpace(text))
		return err == nil && allowed.Bits() <= source.Bits() && allowed.Contains(source.Addr())
	})
}
