package guard

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/tidyscale/tidyscale/cleanup"
)

// missingBackends returns one defect for each backend that could be added now,
// and one for each pool that lacks more than that.
func (r *reading) missingBackends(b cleanup.Balancer) []defect {
	taken := map[string]int{}
	for _, backend := range b.Backends {
		taken[backend.Pool]++
	}
	full := func(pool string) bool { return b.Limit > 0 && taken[pool]+b.Others >= b.Limit }

	var defects []defect
	// beyond counts, by pool, the Nodes that get no defect of their own, and example names one.
	beyond, example := map[string]int{}, map[string]string{}
	maps.Copy(beyond, b.Omitted)
	ports := portsByMachine(b)
	for _, backend := range lacking(b) {
		host, found := r.hosts.find(backend)
		switch {
		case !found:
		case full(backend.Pool):
			beyond[backend.Pool]++
			example[backend.Pool] = cmp.Or(example[backend.Pool], host.Node.Name)
		default:
			taken[backend.Pool]++
			defects = append(defects, defect{
				kind: MissingBackend, key: backend.Key(), what: fmt.Sprintf("%s is missing for Node %s", backend, host.Node.Name),
				host: host, ports: ports[host.Machine.ID], backend: &backend,
			})
		}
	}
	for _, pool := range b.Pools {
		if beyond[pool] == 0 {
			continue
		}
		what := fmt.Sprintf("pool %s of load balancer %s lacks %s", pool, cmp.Or(b.Name, b.ID), someNodes(beyond[pool], example[pool]))
		if full(pool) {
			what += fmt.Sprintf(", and the limit of %d is reached", b.Limit)
		}
		// Where there is room, these take their turn once the listed ones are added.
		defects = append(defects, defect{kind: MissingBackend, key: "rest of " + pool, what: what, beyondSync: true})
	}
	return defects
}

func someNodes(count int, example string) string {
	switch {
	case example == "":
		return fmt.Sprintf("%d more of the Nodes", count)
	case count == 1:
		return "Node " + example
	}
	return fmt.Sprintf("Node %s and %d more", example, count-1)
}

// lacking returns, once each, the wanted backends that are not there.
func lacking(b cleanup.Balancer) []cleanup.Backend {
	if len(b.Wanted) == 0 {
		return nil
	}
	var missing []cleanup.Backend
	seen := backendKeys(b)
	for _, backend := range b.Wanted {
		if key := backend.Key(); !seen[key] {
			seen[key] = true
			missing = append(missing, backend)
		}
	}
	return missing
}

func backendKeys(b cleanup.Balancer) map[string]bool {
	keys := make(map[string]bool, len(b.Backends))
	for _, backend := range b.Backends {
		keys[backend.Key()] = true
	}
	return keys
}
