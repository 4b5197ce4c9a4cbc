package hetznersim

import (
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// createBalancer takes what the cloud controller manager sends, which adds the
// network, the services and the targets afterwards.
func (c *Cloud) createBalancer(r *http.Request, body schema.LoadBalancerCreateRequest) reply {
	kind := slices.IndexFunc(balancerTypes, func(t schema.LoadBalancerType) bool {
		return t.ID == body.LoadBalancerType.ID || t.Name == body.LoadBalancerType.Name
	})
	switch {
	case body.Network != nil || len(body.Services) > 0 || len(body.Targets) > 0:
		return notSimulated(r)
	case body.Name == "":
		return invalid("name", "a name is required")
	case kind < 0:
		return invalid("load_balancer_type", "unknown load balancer type")
	case (body.Location == nil) == (body.NetworkZone == nil):
		return invalid("location", "give either a location or a network zone")
	case body.Location != nil && !slices.Contains(locations, *body.Location):
		return invalid("location", "unknown location")
	case c.balancerNamed(body.Name) != nil:
		return nameTaken()
	}
	b := c.newBalancer(body.Name, balancerTypes[kind], valueOr(body.Labels, nil))
	b.location, b.privateOnly = valueOr(body.Location, b.location), !valueOr(body.PublicInterface, true)
	creating := c.start("create_load_balancer", b.resource(), nil, func(time.Time, bool) {})
	return reply{http.StatusCreated, object{"load_balancer": c.viewBalancer(b), "action": creating.view()}}
}

func (c *Cloud) balancerNamed(name string) *balancer {
	return first(c.balancers, func(b *balancer) bool { return b.name == name })
}

func nameTaken() reply {
	return refuseWith(http.StatusConflict, "uniqueness_error", "name is already used", object{"fields": []object{{"name": "name"}}})
}

// updateBalancer is no action: it has its effect at once, and replaces all labels.
func (c *Cloud) updateBalancer(r *http.Request, body schema.LoadBalancerUpdateRequest) reply {
	b := c.balancer(pathID(r))
	if b == nil {
		return notFound("load balancer")
	}
	name := valueOr(body.Name, b.name)
	if other := c.balancerNamed(name); other != nil && other != b {
		return nameTaken()
	}
	b.name, b.labels = name, valueOr(body.Labels, b.labels)
	return ok(object{"load_balancer": c.viewBalancer(b)})
}

// deleteBalancer answers with an action, as the SDK expects. The older API description has no body.
func (c *Cloud) deleteBalancer(r *http.Request) reply {
	b := c.balancer(pathID(r))
	if b == nil {
		return notFound("load balancer")
	}
	deleting := c.change("delete_load_balancer", b.resource(), func() {
		c.balancers = slices.DeleteFunc(c.balancers, func(other *balancer) bool { return other == b })
	})
	return ok(deleting.body)
}

func (c *Cloud) attachBalancer(b *balancer, body schema.LoadBalancerActionAttachToNetworkRequest) reply {
	n := c.network(body.Network)
	switch {
	case n == nil:
		return notFound("network")
	case b.attachment != nil:
		return refuse(http.StatusUnprocessableEntity, "load_balancer_already_attached", "the load balancer is already attached to a network")
	}
	ipRange, _ := netip.ParsePrefix(valueOr(body.IPRange, n.subnets[0].prefix.String()))
	ip, free := c.freeAddress(n, ipRange)
	if !free {
		return refuse(http.StatusUnprocessableEntity, "no_subnet_available", "no subnet or IP is available for the load balancer")
	}
	if body.IP != nil {
		ip, _ = netip.ParseAddr(*body.IP)
		inSubnet := slices.ContainsFunc(n.subnets, func(s subnet) bool { return s.prefix.Contains(ip) })
		if !inSubnet || c.takenAddresses(n)[ip] {
			return refuse(http.StatusUnprocessableEntity, "ip_not_available", "the address is not available")
		}
	}
	// The address is taken at once, so that no server gets it meanwhile.
	b.attachment = &attachment{network: n.id, ip: ip}
	return c.start("attach_to_network", b.resource(), nil, func(_ time.Time, succeeded bool) {
		if !succeeded {
			b.attachment = nil
		}
	}).accepted()
}

func (c *Cloud) detachBalancer(b *balancer, body schema.LoadBalancerActionDetachFromNetworkRequest) reply {
	if !b.in(body.Network) {
		return refuse(http.StatusUnprocessableEntity, "load_balancer_not_attached_to_network", "the load balancer is not attached to the network")
	}
	return c.change("detach_from_network", b.resource(), b.detach)
}

// detach also drops the targets that were reached through the network.
func (b *balancer) detach() {
	b.attachment = nil
	b.targets = slices.DeleteFunc(b.targets, func(t Target) bool { return t.PrivateIP })
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}
