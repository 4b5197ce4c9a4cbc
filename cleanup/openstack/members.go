package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

const changePatience = 2 * time.Minute

// RemoveBackend deletes the one member. The batch update would also drop any
// member that OCCM adds meanwhile.
func (b *balancers) RemoveBackend(ctx context.Context, backend cleanup.Backend) error {
	err := b.change(ctx, backend, func(found *member) bool {
		if found == nil {
			return true
		}
		// Under another id, the member is a newer node's.
		return backend.ID != "" && found.ID != backend.ID
	}, func(octavia *gophercloud.ServiceClient, found *member) error {
		_, err := octavia.Delete(ctx, openstackclient.URL(octavia, "lbaas", "pools", backend.Pool, "members", found.ID), nil) //nolint:bodyclose // The SDK closes it.
		return err
	})
	if err != nil && !fault.Is(err, fault.NotFound) {
		return fmt.Errorf("removing %s: %w", backend, err)
	}
	return nil
}

func (b *balancers) AddBackend(ctx context.Context, backend cleanup.Backend) error {
	wanted := member{Name: backend.Name, Address: backend.Address.IP, Port: backend.Port}
	if err := json.Unmarshal([]byte(backend.Settings[settingsKey]), &wanted.memberSettings); err != nil {
		wanted.memberSettings = memberSettings{SubnetID: backend.Address.Network}
	}
	failed := false
	err := b.change(ctx, backend, func(found *member) bool {
		failed = found != nil && found.Status == "ERROR"
		return found != nil && found.Status != pendingDelete && found.Status != "PENDING_CREATE"
	}, func(octavia *gophercloud.ServiceClient, _ *member) error {
		_, err := octavia.Post(ctx, openstackclient.URL(octavia, "lbaas", "pools", backend.Pool, "members"), map[string]member{"member": wanted}, nil, nil) //nolint:bodyclose // The SDK closes it.
		return err
	})
	if err == nil && failed {
		err = fault.Errorf(fault.Permanent, "the member is in ERROR and takes no traffic; delete it, and ask the cloud's operator why")
	}
	if err != nil {
		return fmt.Errorf("adding %s: %w", backend, err)
	}
	return nil
}

// change submits a request, once the load balancer takes one, and waits until
// the pool shows the result. After any change, by anyone, the whole load
// balancer answers 409 until it is ACTIVE again.
func (b *balancers) change(ctx context.Context, backend cleanup.Backend, done func(*member) bool, submit func(*gophercloud.ServiceClient, *member) error) error {
	octavia, err := b.client.Octavia(ctx)
	if err != nil {
		return err
	}
	release, err := b.changes.acquire(ctx, backend.Balancer)
	if err != nil {
		return err
	}
	defer release()
	accepted := false
	return until(ctx, changePatience, "the load balancer is still busy", func() (bool, error) {
		// In this order, an ACTIVE status vouches for the member that is read next.
		lb, err := openstackclient.Get[loadBalancer](ctx, octavia, "loadbalancer", "lbaas", "loadbalancers", backend.Balancer)
		if err != nil {
			return false, err
		}
		found, err := findMember(ctx, octavia, backend)
		switch {
		case err != nil || done(found):
			return true, err
		case lb.Status == "ERROR":
			return false, fault.Errorf(fault.Permanent, "the load balancer is in ERROR and takes no change until an administrator fails it over")
		case lb.Status != "ACTIVE":
			return false, nil
		case accepted:
			return false, fault.Errorf(fault.TryLater, "Octavia accepted the change and did not make it")
		}
		err = openstackclient.Classify(submit(octavia, found))
		accepted = err == nil
		if openstackclient.Status(err) == http.StatusConflict && fault.Is(err, fault.TryLater) {
			return false, nil
		}
		return false, err
	})
}

// findMember returns nil if the pool has no member at that address and port.
func findMember(ctx context.Context, octavia *gophercloud.ServiceClient, backend cleanup.Backend) (*member, error) {
	query := url.Values{}
	// The filter compares text, and only IPv4 has a single spelling.
	if backend.Address.IP.Is4() {
		query.Set("address", backend.Address.IP.String())
	}
	members, err := openstackclient.List[member](ctx, octavia, query, "lbaas", "pools", backend.Pool, "members")
	if at := slices.IndexFunc(members, func(m member) bool { return m.Address == backend.Address.IP && m.Port == backend.Port }); at >= 0 {
		return &members[at], nil
	}
	return nil, err
}
