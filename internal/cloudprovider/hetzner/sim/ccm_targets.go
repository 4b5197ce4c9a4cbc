package hetznersim

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// syncTargets removes before it adds, so one target that can't be removed keeps
// every new Node out.
func (b ccmBalancers) syncTargets(lb *hcloud.LoadBalancer, service *corev1.Service, nodes []*machine.Node) error {
	wanted, err := b.wantedTargets(service, nodes)
	if err != nil {
		return err
	}
	kept, err := b.removeOthers(lb, wanted)
	if err != nil {
		return err
	}
	for _, target := range wanted {
		if slices.Contains(kept, target) || len(kept) >= lb.LoadBalancerType.MaxTargets {
			continue
		}
		opts := hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: target.ServerID}, UsePrivateIP: &target.PrivateIP}
		err := b.api.await(b.api.LoadBalancer.AddServerTarget(context.Background(), lb, opts))
		switch {
		case err == nil:
			kept = append(kept, target)
		case !hcloud.IsError(err, hcloud.ErrorCodeResourceLimitExceeded):
			return err
		}
	}
	return nil
}

func (b ccmBalancers) wantedTargets(service *corev1.Service, nodes []*machine.Node) ([]Target, error) {
	selector, err := labels.Parse(service.Annotations[annotationPrefix+"node-selector"])
	if err != nil {
		return nil, err
	}
	private := b.usePrivateIP
	if text, set := service.Annotations[annotationPrefix+"use-private-ip"]; set {
		private, err = strconv.ParseBool(text)
	}
	var wanted []Target
	for _, node := range nodes {
		id, prefixed := strings.CutPrefix(node.ProviderID, "hcloud://")
		if prefixed && number(id) != 0 && selector.Matches(node.Labels) {
			wanted = append(wanted, Target{ServerID: number(id), PrivateIP: private})
		}
	}
	return wanted, err
}

// removeOthers leaves label selectors alone. Without Robot support, every IP target goes.
func (b ccmBalancers) removeOthers(lb *hcloud.LoadBalancer, wanted []Target) (kept []Target, err error) {
	ctx := context.Background()
	for _, t := range lb.Targets {
		switch t.Type {
		case hcloud.LoadBalancerTargetTypeLabelSelector:
			kept = append(kept, Target{Selector: t.LabelSelector.Selector})
		case hcloud.LoadBalancerTargetTypeIP:
			err = b.api.await(b.api.LoadBalancer.RemoveIPTarget(ctx, lb, net.ParseIP(t.IP.IP)))
		case hcloud.LoadBalancerTargetTypeServer:
			target := Target{ServerID: t.Server.Server.ID, PrivateIP: t.UsePrivateIP}
			if slices.Contains(wanted, target) {
				kept = append(kept, target)
				continue
			}
			err = b.api.await(b.api.LoadBalancer.RemoveServerTarget(ctx, lb, t.Server.Server))
		}
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
}
