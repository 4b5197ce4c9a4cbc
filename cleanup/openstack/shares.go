package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// share is one Service's part of a load balancer.
type share struct {
	service  *corev1.Service
	balancer loadBalancer
	ports    []servedPort
	// problem says why OCCM can't sync the Service.
	problem error
}

type servedPort struct {
	corev1.ServicePort
	pool *pool
}

type listener struct {
	Protocol  string                `json:"protocol"`
	Port      int                   `json:"protocol_port"`
	PoolID    string                `json:"default_pool_id"`
	Tags      []string              `json:"tags"`
	Balancers []struct{ ID string } `json:"loadbalancers"`
}

// shares finds each Service's pools, in a few reads however many there are.
func (b *balancers) shares(ctx context.Context, services []*corev1.Service) ([]share, error) {
	services = slices.DeleteFunc(slices.Clone(services), func(s *corev1.Service) bool { return !isGranted(s) })
	if len(services) == 0 {
		return nil, nil
	}
	lbs, err := b.loadBalancers(ctx)
	if errors.Is(err, openstackclient.ErrNoService) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	directory, err := b.readDirectory(ctx, lbs, services)
	if err != nil {
		return nil, err
	}
	var shares []share
	for _, service := range services {
		switch lb, problem := directory.find(service); {
		case problem != nil:
			shares = append(shares, share{service: service, problem: problem})
		case lb != nil:
			shares = append(shares, share{service: service, balancer: *lb, problem: b.refusal(service)})
		}
	}
	if len(shares) == 0 {
		return nil, nil
	}
	return shares, b.readPorts(ctx, lbs, shares)
}

func (b *balancers) readPorts(ctx context.Context, lbs []loadBalancer, shares []share) error {
	// A pool is made after its listener, so in this order every pool that a
	// listener names is found.
	listeners, err := listOwn[listener](ctx, b.client, "listeners")
	if err != nil {
		return err
	}
	pools, err := b.pools(ctx, lbs)
	if err != nil {
		return err
	}
	listenersOf, poolByID := map[string][]listener{}, map[string]*pool{}
	for _, l := range listeners {
		for _, lb := range l.Balancers {
			listenersOf[lb.ID] = append(listenersOf[lb.ID], l)
		}
	}
	for _, p := range pools {
		poolByID[p.ID] = p
	}
	for i := range shares {
		if s := &shares[i]; s.problem == nil {
			s.ports, s.problem = s.matchPorts(listenersOf[s.balancer.ID], poolByID)
		}
	}
	return nil
}

func (s share) matchPorts(listeners []listener, pools map[string]*pool) (served []servedPort, problem error) {
	for _, port := range s.service.Spec.Ports {
		var found *pool
		if at := slices.IndexFunc(listeners, func(l listener) bool { return l.listensOn(port) }); at >= 0 {
			if !listeners[at].belongsTo(s.service, s.balancer) {
				return nil, fmt.Errorf("port %d of load balancer %s is not this Service's; use another port or another load balancer", port.Port, s.balancer.ID)
			}
			found = pools[listeners[at].PoolID]
		}
		switch {
		case found == nil && s.balancer.busy():
			// OCCM may be adding it just now.
		case found == nil:
			return nil, fmt.Errorf("load balancer %s has no listener and pool for port %d; change any annotation of the Service to have them made", s.balancer.ID, port.Port)
		case port.NodePort != 0: // Without a node port, OCCM leaves the pool empty.
			served = append(served, servedPort{port, found})
		}
	}
	return served, nil
}

func (l listener) listensOn(port corev1.ServicePort) bool {
	transport := corev1.Protocol(l.Protocol)
	if transport != corev1.ProtocolUDP && transport != corev1.ProtocolSCTP {
		transport = corev1.ProtocolTCP
	}
	return l.Port == int(port.Port) && transport == protocolOf(port)
}

// belongsTo goes by tags, since Services can share a load balancer. Listeners
// from before OCCM set tags belong to the Service that it was made for.
func (l listener) belongsTo(service *corev1.Service, lb loadBalancer) bool {
	if len(l.Tags) == 0 {
		return namesService(lb.Name, service) || lb.Name == legacyName(service)
	}
	return slices.ContainsFunc(l.Tags, func(tag string) bool { return namesService(tag, service) })
}
