package guard

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
)

// defect is a fault as one check sees it.
type defect struct {
	kind Kind
	// key is the same at every check.
	key  string
	what string
	// beyondSync is set if no sync of the CCM could mend it.
	beyondSync bool

	// The rest is what the guard may add itself: a rule, or else for host the
	// security group on its ports, and then a backend.
	rule    *cleanup.Rule
	host    cleanup.Host
	ports   []cleanup.ClosedPort
	backend *cleanup.Backend
}

func (d defect) addable() bool { return d.rule != nil || d.backend != nil || len(d.ports) > 0 }

// compare returns what is wrong with a Service's load balancer.
func (r *reading) compare(b cleanup.Balancer) []defect {
	if b.ID == "" {
		return r.notFound(b)
	}
	dead, live := r.deadBackends(b)
	return slices.Concat(emptyPools(b, live), r.missingRules(b), r.closedPorts(b), r.missingBackends(b), dead)
}

func hasAddress(s *corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 }

func (r *reading) notFound(b cleanup.Balancer) []defect {
	what := b.Problem
	if what == "" {
		// The CCM has yet to make it, or this is not the cluster's account.
		if !hasAddress(b.Service) || len(r.alive.Hosts) == 0 {
			return nil
		}
		what = "the Service has an address, but no load balancer of this account is its own"
	}
	return []defect{{kind: NotFound, what: what, beyondSync: true}}
}

// deadBackends also counts the live ones, by pool.
func (r *reading) deadBackends(b cleanup.Balancer) (dead []defect, live map[string]int) {
	live = map[string]int{}
	believed := r.alive.Doubt() == ""
	for _, backend := range b.Backends {
		proof := r.alive.Dead(liveness.OfBackend(backend))
		if proof == "" || !believed {
			live[backend.Pool]++
			continue
		}
		dead = append(dead, defect{kind: DeadBackend, key: backend.Key(), what: fmt.Sprintf("%s is dead (%s)", backend, proof)})
	}
	return dead, live
}

func emptyPools(b cleanup.Balancer, live map[string]int) []defect {
	var defects []defect
	for _, pool := range b.Pools {
		if live[pool]+b.Others == 0 {
			what := fmt.Sprintf("pool %s of load balancer %s has no live backend", pool, cmp.Or(b.Name, b.ID))
			// What can be mended is a missing or a dead backend, each a fault of its own.
			defects = append(defects, defect{kind: EmptyPool, key: pool, what: what, beyondSync: true})
		}
	}
	return defects
}

func (r *reading) missingRules(b cleanup.Balancer) []defect {
	var defects []defect
	for _, rule := range b.MissingRules {
		d := defect{kind: MissingRule, key: rule.Group + "/" + rule.String(), what: rule.String() + " is missing"}
		if asksFor(b.Service, rule, r.alive.Hosts) {
			d.rule = &rule
		}
		defects = append(defects, d)
	}
	return defects
}

// closedPorts finds the backends that are there and can't be reached. The port
// of a missing backend is opened as a part of adding that.
func (r *reading) closedPorts(b cleanup.Balancer) []defect {
	if len(b.ClosedPorts) == 0 {
		return nil
	}
	var defects []defect
	closed, seen := portsByMachine(b), map[string]bool{}
	for _, backend := range b.Backends {
		host, ok := r.hosts.find(backend)
		ports := closed[host.Machine.ID]
		if !ok || len(ports) == 0 || seen[host.Machine.ID] {
			continue
		}
		seen[host.Machine.ID] = true
		what := fmt.Sprintf("port %s of Node %s lacks the Service's security group %s", ports[0].ID, host.Node.Name, ports[0].Group)
		defects = append(defects, defect{kind: ClosedPort, key: host.Machine.ID, what: what, host: host, ports: ports})
	}
	return defects
}

func portsByMachine(b cleanup.Balancer) map[string][]cleanup.ClosedPort {
	ports := map[string][]cleanup.ClosedPort{}
	for _, port := range b.ClosedPorts {
		ports[port.MachineID] = append(ports[port.MachineID], port)
	}
	return ports
}
