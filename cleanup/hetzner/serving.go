package hetzner

import (
	"context"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidyscale/tidyscale/cleanup"
	cloud "github.com/tidyscale/tidyscale/internal/cloud/hetzner"
)

// The cloud controller manager's label on a load balancer, and its annotations
// on a Service.
const (
	serviceLabel           = "hcloud-ccm/service-uid"
	nodeSelectorAnnotation = "load-balancer.hetzner.cloud/node-selector"
	privateIPAnnotation    = "load-balancer.hetzner.cloud/use-private-ip"
)

// Serving leaves out a Service that the cloud controller manager gives up on:
// one with several load balancers, or an annotation that doesn't parse.
func (b balancers) Serving(ctx context.Context, services []*corev1.Service, nodes []cleanup.Host) ([]cleanup.Balancer, error) {
	if len(services) == 0 {
		return nil, nil
	}
	all, err := b.list(ctx)
	if err != nil {
		return nil, err
	}
	byService := map[string][]*hcloud.LoadBalancer{}
	for _, lb := range all {
		if uid := lb.Labels[serviceLabel]; uid != "" {
			byService[uid] = append(byService[uid], lb)
		}
	}
	var serving []cleanup.Balancer
	for _, service := range services {
		own := byService[string(service.UID)]
		selector, selectorErr := labels.Parse(service.Annotations[nodeSelectorAnnotation])
		if len(own) != 1 || selectorErr != nil {
			continue
		}
		if private, ok := usesPrivateIP(service, own[0]); ok {
			serving = append(serving, balancer(service, own[0], wanted(own[0], nodes, selector, private)))
		}
	}
	return serving, nil
}

func balancer(service *corev1.Service, lb *hcloud.LoadBalancer, wanted []cleanup.Backend) cleanup.Balancer {
	id := cloud.FormatID(lb.ID)
	b := cleanup.Balancer{Service: service, ID: id, Name: lb.Name, Backends: targets(lb), Wanted: wanted}
	// One that only targets of other kinds serve is not an empty pool.
	if len(lb.Targets) == 0 || len(b.Backends)+len(wanted) > 0 {
		b.Pools = []string{id}
	}
	if lb.LoadBalancerType != nil {
		// Targets of other kinds, such as Robot machines, take up places too.
		b.Limit = max(0, lb.LoadBalancerType.MaxTargets-(len(lb.Targets)-len(b.Backends)))
	}
	return b
}

func wanted(lb *hcloud.LoadBalancer, nodes []cleanup.Host, selector labels.Selector, private bool) []cleanup.Backend {
	var backends []cleanup.Backend
	for _, host := range nodes {
		// The controller knows a Node by its provider ID alone.
		if id, ok := cloud.Naming.Parse(host.Node.ProviderID); ok && id == host.Machine.ID && selector.Matches(host.Node.Labels) {
			backends = append(backends, backend(lb, id, private))
		}
	}
	return backends
}

// usesPrivateIP follows the annotation. The controller's default is in its own
// environment, so without one it follows the targets that are there, and with
// none it keeps traffic off the public network if it can.
func usesPrivateIP(service *corev1.Service, lb *hcloud.LoadBalancer) (private, ok bool) {
	if text, set := service.Annotations[privateIPAnnotation]; set {
		private, err := strconv.ParseBool(text)
		return private, err == nil
	}
	if i := slices.IndexFunc(lb.Targets, func(t hcloud.LoadBalancerTarget) bool { return t.Type == hcloud.LoadBalancerTargetTypeServer }); i >= 0 {
		return lb.Targets[i].UsePrivateIP, true
	}
	return len(lb.PrivateNet) > 0, true
}
