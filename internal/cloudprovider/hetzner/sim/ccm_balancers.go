package hetznersim

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const annotationPrefix = "load-balancer.hetzner.cloud/"

// ccmBalancers ends a sync at its first error. It shares no code with the
// adapter that it is there to test.
type ccmBalancers struct {
	api          ccmClient
	usePrivateIP bool
}

// Ensure syncs the ports before the targets.
func (b ccmBalancers) Ensure(service *corev1.Service, nodes []*machine.Node) error {
	lb, err := b.find(service)
	if err == nil && lb == nil {
		lb, err = b.create(service)
	}
	if err != nil {
		return err
	}
	if err := b.attach(lb); err != nil {
		return err
	}
	if err := b.syncPorts(lb, service); err != nil {
		return err
	}
	return b.syncTargets(lb, service, nodes)
}

// Update syncs the targets first, and succeeds if there is no load balancer.
func (b ccmBalancers) Update(service *corev1.Service, nodes []*machine.Node) error {
	lb, err := b.find(service)
	if err != nil || lb == nil {
		return err
	}
	if err := b.attach(lb); err != nil {
		return err
	}
	if err := b.syncTargets(lb, service, nodes); err != nil {
		return err
	}
	return b.syncPorts(lb, service)
}

// find leaves an old UID in the label of one that it finds by name.
func (b ccmBalancers) find(service *corev1.Service) (*hcloud.LoadBalancer, error) {
	ctx := context.Background()
	labelled, err := b.api.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: ServiceLabel + "=" + string(service.UID)},
	})
	switch {
	case err != nil:
		return nil, err
	case len(labelled) > 1:
		return nil, errors.New("several load balancers have the Service's label")
	case len(labelled) == 1:
		return labelled[0], nil
	}
	named, _, err := b.api.LoadBalancer.GetByName(ctx, nameFor(service))
	return named, err
}

func nameFor(service *corev1.Service) string {
	if name, set := service.Annotations[annotationPrefix+"name"]; set {
		return name
	}
	name := "a" + strings.ReplaceAll(string(service.UID), "-", "")
	return name[:min(32, len(name))]
}

func (b ccmBalancers) create(service *corev1.Service) (*hcloud.LoadBalancer, error) {
	kind, set := service.Annotations[annotationPrefix+"type"]
	if !set {
		kind = balancerTypes[0].Name
	}
	created, reply, err := b.api.LoadBalancer.Create(context.Background(), hcloud.LoadBalancerCreateOpts{
		Name: nameFor(service), Labels: map[string]string{ServiceLabel: string(service.UID)},
		LoadBalancerType: &hcloud.LoadBalancerType{Name: kind}, Location: &hcloud.Location{Name: locations[0]},
	})
	return created.LoadBalancer, b.api.await(created.Action, reply, err)
}

func (b ccmBalancers) attach(lb *hcloud.LoadBalancer) error {
	if len(lb.PrivateNet) > 0 {
		return nil
	}
	return b.api.await(b.api.LoadBalancer.AttachToNetwork(context.Background(), lb, hcloud.LoadBalancerAttachToNetworkOpts{Network: ccmNetwork}))
}

// syncPorts writes every port at every sync, changed or not.
func (b ccmBalancers) syncPorts(lb *hcloud.LoadBalancer, service *corev1.Service) error {
	for _, port := range service.Spec.Ports {
		if err := b.api.await(b.writePort(lb, int(port.Port), int(port.NodePort))); err != nil {
			return err
		}
	}
	return nil
}

func (b ccmBalancers) writePort(lb *hcloud.LoadBalancer, port, nodePort int) (*hcloud.Action, *hcloud.Response, error) {
	ctx := context.Background()
	if slices.ContainsFunc(lb.Services, func(s hcloud.LoadBalancerService) bool { return s.ListenPort == port }) {
		return b.api.LoadBalancer.UpdateService(ctx, lb, port, hcloud.LoadBalancerUpdateServiceOpts{DestinationPort: &nodePort})
	}
	return b.api.LoadBalancer.AddService(ctx, lb, hcloud.LoadBalancerAddServiceOpts{
		Protocol: hcloud.LoadBalancerServiceProtocolTCP, ListenPort: &port, DestinationPort: &nodePort,
	})
}
