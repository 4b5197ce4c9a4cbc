package hetzner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
)

// serviceLabel holds the UID of the first Service that the cloud controller
// manager (CCM) used a load balancer for. It never overwrites the value.
const serviceLabel = "hcloud-ccm/service-uid"

// match is a Service and its load balancer.
type match struct {
	service     *corev1.Service
	annotations annotations
	lb          *hcloud.LoadBalancer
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
	for _, m := range matches {
		serving = append(serving, b.describe(m, hosts))
	}
	return serving, nil
}

func (b balancers) describe(m match, hosts []cleanup.Host) cleanup.Balancer {
	id := hetznerclient.FormatID(m.lb.ID)
	balancer := cleanup.Balancer{Service: m.service, ID: id, Name: m.lb.Name, Pools: []string{id}, Backends: targets(m.lb)}
	// The CCM counts entries, so a label selector takes one place whatever it selects.
	balancer.Others = len(m.lb.Targets) - len(balancer.Backends)
	if m.lb.LoadBalancerType != nil {
		balancer.Limit = m.lb.LoadBalancerType.MaxTargets
	}
	wanted := wantedHosts(hosts, m.annotations.nodeSelector)
	private := b.usesPrivateIP(m, wanted)
	for _, host := range wanted {
		balancer.Wanted = append(balancer.Wanted, backend(m.lb, host.Machine.ID, private))
	}
	return balancer
}

// wantedHosts applies the CCM's two exclusions: the node selector, and a provider
// ID that is missing or another provider's.
func wantedHosts(hosts []cleanup.Host, selector labels.Selector) []cleanup.Host {
	var wanted []cleanup.Host
	for _, host := range hosts {
		id, ok := hetznerclient.Naming.Parse(host.Node.ProviderID)
		selected := ok && id == host.Machine.ID && selector.Matches(host.Node.Labels)
		// A dead CCM never sets the provider ID, nor the labels that a selector may name.
		awaitsCCM := host.Node.Uninitialized && host.Node.ProviderID == "" && selector.Empty()
		if selected || awaitsCCM {
			wanted = append(wanted, host)
		}
	}
	return wanted
}

func ambiguous(service *corev1.Service, found []*hcloud.LoadBalancer) string {
	var names []string
	for _, lb := range found {
		names = append(names, lb.Name)
	}
	slices.Sort(names)
	return fmt.Sprintf("load balancers %s all have the label %s=%s, so the cloud controller manager updates none of them; take the label off all but one",
		strings.Join(names, ", "), serviceLabel, service.UID)
}
