package hetzner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
)

// serviceLabel holds the UID of the first Service that the cloud controller
// manager (CCM) used a load balancer for. It never overwrites the value.
const serviceLabel = "hcloud-ccm/service-uid"

// match is a Service and its load balancer.
type match struct {
	service     *corev1.Service
	annotations annotations
	lb          *loadBalancer
}

// Serving lists the project's load balancers once, however many Services there are.
func (b balancers) Serving(ctx context.Context, services []*corev1.Service, hosts []cleanup.Host) ([]cleanup.Balancer, error) {
	if len(services) == 0 {
		return nil, nil
	}
	all, err := listBalancers(ctx, b.client)
	if err != nil {
		return nil, err
	}
	var (
		index   = newIndex(all)
		matches []match
		serving []cleanup.Balancer
	)
	for _, service := range services {
		found := index.find(service)
		parsed, err := parseAnnotations(service)
		switch {
		case len(found) == 0:
		case len(found) > 1:
			serving = append(serving, cleanup.Balancer{Service: service, Problem: ambiguous(service, found)})
		case err != nil:
			serving = append(serving, cleanup.Balancer{Service: service, Problem: err.Error()})
		default:
			matches = append(matches, match{service, parsed, found[0]})
		}
	}
	b.defaults.learn(all, matches)
	selections := newSelections(hosts)
	for _, m := range matches {
		serving = append(serving, b.describe(m, selections.of(m.annotations.nodeSelector)))
	}
	return serving, nil
}

// describe lists no more missing targets than fit, and one to name as left out. So
// its cost follows the size of the load balancer, and not that of the cluster.
func (b balancers) describe(m match, wanted selection) cleanup.Balancer {
	lb, private := m.lb, b.usesPrivateIP(m, wanted)
	balancer := cleanup.Balancer{Service: m.service, ID: lb.pool, Name: lb.Name, Pools: []string{lb.pool}, Backends: lb.backends, Others: lb.others}
	room := len(wanted.ids)
	if kind := lb.LoadBalancerType; kind != nil && kind.MaxTargets > 0 {
		balancer.Limit, room = kind.MaxTargets, max(0, kind.MaxTargets-len(lb.backends)-lb.others)
	}
	balancer.Wanted = make([]cleanup.Backend, 0, min(len(wanted.ids), len(lb.backends)+room+1))
	present := map[string]bool{}
	for _, target := range lb.backends {
		if id := target.MachineID; wanted.has[id] && !present[id] {
			present[id] = true
			balancer.Wanted = append(balancer.Wanted, lb.backend(id, private))
		}
	}
	for _, id := range wanted.ids {
		if listed := len(balancer.Wanted); listed > len(present)+room {
			balancer.Omitted = map[string]int{lb.pool: len(wanted.ids) - listed}
			break
		}
		if !present[id] {
			balancer.Wanted = append(balancer.Wanted, lb.backend(id, private))
		}
	}
	return balancer
}

func ambiguous(service *corev1.Service, found []*loadBalancer) string {
	var names []string
	for _, lb := range found {
		names = append(names, lb.Name)
	}
	slices.Sort(names)
	return fmt.Sprintf("load balancers %s all have the label %s=%s, so the cloud controller manager updates none of them; take the label off all but one",
		strings.Join(names, ", "), serviceLabel, service.UID)
}
