package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type balancers struct {
	client   *hetznerclient.Client
	defaults *observedDefaults
}

func (b balancers) Backends(ctx context.Context, machines []machine.Machine) ([]cleanup.Backend, error) {
	asked := map[string]bool{}
	for _, m := range machines {
		asked[m.ID] = true
	}
	all, err := listBalancers(ctx, b.client)
	var found []cleanup.Backend
	for _, lb := range all {
		for _, target := range lb.backends {
			if asked[target.MachineID] {
				found = append(found, target)
			}
		}
	}
	return found, err
}

func (b balancers) RemoveBackend(ctx context.Context, backend cleanup.Backend) error {
	lb, server, err := ends(backend)
	if err != nil {
		return err
	}
	err = b.perform(ctx, lb, "removing "+backend.String(), func() (*hcloud.Action, *hcloud.Response, error) {
		return b.client.API.LoadBalancer.RemoveServerTarget(ctx, lb, server)
	})
	return verdict(err, func() (bool, error) {
		now, _, err := b.client.API.LoadBalancer.GetByID(ctx, lb.ID)
		listed := now != nil && slices.ContainsFunc(newLoadBalancer(now).backends, func(t cleanup.Backend) bool { return t.MachineID == backend.MachineID })
		return listed, hetznerclient.ReadError(err, "reading load balancer "+backend.Balancer)
	})
}

func (b balancers) AddBackend(ctx context.Context, backend cleanup.Backend) error {
	lb, server, err := ends(backend)
	if err != nil {
		return err
	}
	err = b.perform(ctx, lb, "adding "+backend.String(), func() (*hcloud.Action, *hcloud.Response, error) {
		return b.client.API.LoadBalancer.AddServerTarget(ctx, lb, hcloud.LoadBalancerAddServerTargetOpts{
			Server: server, UsePrivateIP: new(isPrivate(backend)),
		})
	})
	if fault.Code(err) == string(hcloud.ErrorCodeTargetAlreadyDefined) {
		return nil
	}
	return err
}

func (b balancers) perform(ctx context.Context, lb *hcloud.LoadBalancer, doing string, submit hetznerclient.Submit) error {
	return b.client.Perform(ctx, hcloud.ActionResource{Type: hcloud.ActionResourceTypeLoadBalancer, ID: lb.ID}, doing, submit)
}

func ends(backend cleanup.Backend) (*hcloud.LoadBalancer, *hcloud.Server, error) {
	lb, err := parseID("load balancer", backend.Balancer)
	if err != nil {
		return nil, nil, err
	}
	server, err := parseID("server", backend.MachineID)
	return &hcloud.LoadBalancer{ID: lb}, &hcloud.Server{ID: server}, err
}
