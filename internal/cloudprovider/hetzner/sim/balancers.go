package hetznersim

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// ServiceLabel is where the cloud controller manager notes a Service's UID.
const ServiceLabel = "hcloud-ccm/service-uid"

type balancer struct {
	id       int64
	name     string
	labels   map[string]string
	kind     schema.LoadBalancerType
	location string
	publicIP string
	// privateOnly is set while its public interface is disabled.
	privateOnly bool
	// attachment is nil outside a network.
	attachment *attachment
	services   []schema.LoadBalancerService
	targets    []Target
}

// balancerTypes have Hetzner's names and limits.
var balancerTypes = []schema.LoadBalancerType{balancerType(1, "lb11", 5, 25), balancerType(2, "lb21", 15, 75), balancerType(3, "lb31", 30, 150)}

func balancerType(id int64, name string, services, targets int) schema.LoadBalancerType {
	return schema.LoadBalancerType{
		ID: id, Name: name, MaxConnections: 10000, MaxServices: services, MaxTargets: targets, Prices: []schema.PricingLoadBalancerTypePrice{},
	}
}

func (b *balancer) resource() resource { return resource{Type: "load_balancer", ID: b.id} }

func (b *balancer) in(network int64) bool {
	return b.attachment != nil && b.attachment.network == network
}

func (c *Cloud) viewBalancer(b *balancer) object {
	targets := []object{}
	for _, t := range b.targets {
		targets = append(targets, c.viewTarget(t))
	}
	private := []schema.LoadBalancerPrivateNet{}
	if b.attachment != nil {
		private = append(private, schema.LoadBalancerPrivateNet{Network: b.attachment.network, IP: b.attachment.ip.String()})
	}
	return object{
		"id": b.id, "name": b.name, "created": founded, "labels": b.labels, "location": location(b.location),
		"public_net": object{
			"enabled": !b.privateOnly,
			"ipv4":    object{"ip": b.publicIP, "dns_ptr": nil},
			"ipv6":    object{"ip": fmt.Sprintf("2001:db8:1::%x", b.id&0xffff), "dns_ptr": nil},
		},
		"load_balancer_type": b.kind, "private_net": private,
		"protection": schema.LoadBalancerProtection{}, "algorithm": schema.LoadBalancerAlgorithm{Type: "round_robin"},
		"services": append([]schema.LoadBalancerService{}, b.services...), "targets": targets,
		"included_traffic": 0, "ingoing_traffic": nil, "outgoing_traffic": nil,
	}
}

func (c *Cloud) balancer(id int64) *balancer {
	return first(c.balancers, func(b *balancer) bool { return b.id == id })
}

func (c *Cloud) listBalancers(r *http.Request) reply {
	selected := selection(r)
	return page(r, "load_balancers", filter(c.balancers, func(b *balancer) bool { return selected(b.name, b.labels) }), c.viewBalancer)
}

func (c *Cloud) getBalancer(r *http.Request) reply {
	b := c.balancer(pathID(r))
	if b == nil {
		return notFound("load balancer")
	}
	return ok(object{"load_balancer": c.viewBalancer(b)})
}

// onBalancer serves an action of the load balancer in a request's path, which
// takes one at a time.
func onBalancer[T any](c *Cloud, handle func(*balancer, T) reply) func(*http.Request) reply {
	return withBody(func(r *http.Request, body T) reply {
		b := c.balancer(pathID(r))
		switch {
		case b == nil:
			return notFound("load balancer")
		case c.busy(b.resource()):
			return locked("load balancer")
		}
		return handle(b, body)
	})
}

func (c *Cloud) newBalancer(name string, kind schema.LoadBalancerType, labels map[string]string) *balancer {
	b := &balancer{
		id: c.newID(), name: name, kind: kind, location: locations[0], labels: map[string]string{},
		publicIP: fmt.Sprintf("203.0.113.%d", (10+c.balancersMade)%256),
	}
	maps.Copy(b.labels, labels)
	c.balancers = append(c.balancers, b)
	c.balancersMade++
	return b
}

// AddBalancer adds the load balancer that the cloud controller manager would
// make for a Service, with room for that many targets, and returns its id.
// Without a UID it is one that a person made.
func (c *Cloud) AddBalancer(name, serviceUID string, room int) int64 {
	defer c.enter()()
	kind := balancerTypes[0]
	if i := slices.IndexFunc(balancerTypes, func(t schema.LoadBalancerType) bool { return t.MaxTargets >= room }); i >= 0 {
		kind = balancerTypes[i]
	}
	kind.MaxTargets = room
	ip := netip.AddrFrom4([4]byte{10, 0, byte(255 - c.balancersMade/250), byte(254 - c.balancersMade%250)})
	b := c.newBalancer(name, kind, nil)
	b.attachment = &attachment{network: NetworkID, ip: ip}
	if serviceUID != "" {
		b.labels[ServiceLabel] = serviceUID
	}
	return b.id
}

// LabelBalancer gives a load balancer to the Service with that UID.
func (c *Cloud) LabelBalancer(id int64, serviceUID string) {
	defer c.enter()()
	c.balancer(id).labels[ServiceLabel] = serviceUID
}

// DetachBalancer takes a load balancer out of its network.
func (c *Cloud) DetachBalancer(id int64) {
	defer c.enter()()
	c.balancer(id).detach()
}

// DisablePublicInterface leaves a load balancer with only its private address.
func (c *Cloud) DisablePublicInterface(id int64) {
	defer c.enter()()
	c.balancer(id).privateOnly = true
}

// DestroyBalancer deletes a load balancer.
func (c *Cloud) DestroyBalancer(id int64) {
	defer c.enter()()
	c.balancers = slices.DeleteFunc(c.balancers, func(b *balancer) bool { return b.id == id })
}
