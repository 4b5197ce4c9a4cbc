package hetzner

import (
	"context"
	"slices"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// privateIPSetting is the key in a Backend's Settings.
const privateIPSetting = "usePrivateIP"

type balancers struct {
	client   *hetznerclient.Client
	defaults *observedDefaults
}

func listBalancers(ctx context.Context, client *hetznerclient.Client) ([]*hcloud.LoadBalancer, error) {
	return whole(ctx, "load balancers", func(ctx context.Context, page hcloud.ListOpts) ([]*hcloud.LoadBalancer, *hcloud.Response, error) {
		return client.API.LoadBalancer.List(ctx, hcloud.LoadBalancerListOpts{ListOpts: page})
	})
}

func (b balancers) Backends(ctx context.Context, machines []machine.Machine) ([]cleanup.Backend, error) {
	all, err := listBalancers(ctx, b.client)
	var found []cleanup.Backend
	for _, lb := range all {
		for _, target := range targets(lb) {
			if slices.ContainsFunc(machines, func(m machine.Machine) bool { return m.ID == target.MachineID }) {
				found = append(found, target)
			}
		}
	}
	return found, err
}

// targets returns those that name a server. Hetzner keeps label selectors up to
// date by itself, and an IP target can't be a cloud server.
func targets(lb *hcloud.LoadBalancer) []cleanup.Backend {
	var found []cleanup.Backend
	for _, t := range lb.Targets {
		if t.Type == hcloud.LoadBalancerTargetTypeServer && t.Server != nil && t.Server.Server != nil {
			found = append(found, backend(lb, hetznerclient.FormatID(t.Server.Server.ID), t.UsePrivateIP))
		}
	}
	return found
}

func backend(lb *hcloud.LoadBalancer, serverID string, private bool) cleanup.Backend {
	id := hetznerclient.FormatID(lb.ID)
	return cleanup.Backend{
		Balancer: id, BalancerName: lb.Name, Pool: id, MachineID: serverID,
		Settings: map[string]string{privateIPSetting: strconv.FormatBool(private)},
	}
}

func isPrivate(backend cleanup.Backend) bool { return backend.Settings[privateIPSetting] == "true" }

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
		listed := now != nil && slices.ContainsFunc(targets(now), func(t cleanup.Backend) bool { return t.MachineID == backend.MachineID })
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
