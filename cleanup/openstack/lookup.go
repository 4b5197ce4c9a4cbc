package openstack

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	errAnnotatedBalancerGone = errors.New("the project has no load balancer with the id in the annotation " + balancerAnnotation +
		"; remove the annotation, and the cloud controller manager will make a new one")
	errSeveralBalancers = errors.New("several load balancers have its name, and the cloud controller manager will use none of them; " +
		"put the id of the right one in the annotation " + balancerAnnotation)
	errNoAddress = errors.New("a load balancer has its name, but no address shows whether it is this cluster's; " +
		"put its id in the annotation " + balancerAnnotation)
)

// directory is the project's load balancers, without those being deleted.
type directory struct {
	balancers []loadBalancer
	// floatingIPs has the public address of a load balancer's port, where needed.
	floatingIPs map[string]netip.Addr
}

// find looks as OCCM does: by annotation, or else by name and then by legacy
// name. It returns nil if there is none, and an error for a person to mend.
func (d directory) find(service *corev1.Service) (*loadBalancer, error) {
	if id := service.Annotations[balancerAnnotation]; id != "" {
		found := d.where(func(lb loadBalancer) bool { return lb.ID == id })
		if len(found) == 0 {
			return nil, errAnnotatedBalancerGone
		}
		return &found[0], nil
	}
	// The name includes OCCM's --cluster-name, which we can't see, and clusters
	// can share a project. The Service's address shows which name is ours.
	namesakes := d.namesakes(service)
	addresses := addressesOf(service)
	name := legacyName(service)
	for _, lb := range namesakes {
		if slices.Contains(addresses, lb.VIP) || slices.Contains(addresses, d.floatingIPs[lb.PortID]) {
			name = lb.Name
		}
	}
	switch found := d.where(func(lb loadBalancer) bool { return lb.Name == name }); {
	case len(found) == 1:
		return &found[0], nil
	case len(found) > 1:
		return nil, errSeveralBalancers
	case len(namesakes) > 0 && len(addresses) == 0:
		return nil, errNoAddress
	}
	return nil, nil
}

func (d directory) where(matches func(loadBalancer) bool) (found []loadBalancer) {
	for _, lb := range d.balancers {
		if matches(lb) {
			found = append(found, lb)
		}
	}
	return found
}

// namesakes are the load balancers of this Service's namesakes in any cluster.
func (d directory) namesakes(service *corev1.Service) []loadBalancer {
	return d.where(func(lb loadBalancer) bool { return namesService(lb.Name, service) })
}

// readDirectory reads floating IPs only for Services that have no annotation.
func (b *balancers) readDirectory(ctx context.Context, lbs []loadBalancer, services []*corev1.Service) (directory, error) {
	d := directory{balancers: lbs, floatingIPs: map[string]netip.Addr{}}
	var portIDs []string
	for _, service := range services {
		if service.Annotations[balancerAnnotation] != "" {
			continue
		}
		for _, lb := range d.namesakes(service) {
			portIDs = append(portIDs, lb.PortID)
		}
	}
	type floatingIP struct {
		PortID  string     `json:"port_id"`
		Address netip.Addr `json:"floating_ip_address"`
	}
	found, err := listWhere[floatingIP](ctx, b.client, "floatingips", "port_id", portIDs, []string{"port_id", "floating_ip_address"})
	for _, floating := range found {
		d.floatingIPs[floating.PortID] = floating.Address
	}
	return d, err
}

// addressesOf returns the addresses that OCCM has published for a Service. With
// the PROXY protocol it may publish a host name such as 192.0.2.1.nip.io.
func addressesOf(service *corev1.Service) (addresses []netip.Addr) {
	texts := []string{service.Annotations[addressAnnotation]}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		labels := strings.Split(ingress.Hostname, ".")
		texts = append(texts, ingress.IP, strings.Join(labels[:min(4, len(labels))], "."))
	}
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
