package hetzner

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

// balancer is a load balancer. Each is attached to the first network.
type balancer struct {
	id      int64
	name    string
	ip      string
	labels  map[string]string
	room    int
	targets []Target
}

// Target sends a load balancer's traffic to a server.
type Target struct {
	ServerID  int64
	PrivateIP bool
}

func (b *balancer) has(server int64) bool {
	return slices.ContainsFunc(b.targets, func(t Target) bool { return t.ServerID == server })
}

func (b *balancer) drop(server int64) {
	b.targets = slices.DeleteFunc(b.targets, func(t Target) bool { return t.ServerID == server })
}

func (b *balancer) put(target Target) bool {
	if !b.has(target.ServerID) && len(b.targets) < b.room {
		b.targets = append(b.targets, target)
	}
	return b.has(target.ServerID)
}

func (b *balancer) resource() resource { return resource{Type: "load_balancer", ID: b.id} }

func (b *balancer) view() object {
	targets := []object{}
	for _, t := range b.targets {
		targets = append(targets, object{"type": "server", "server": object{"id": t.ServerID}, "use_private_ip": t.PrivateIP, "health_status": []object{}})
	}
	return object{
		"id": b.id, "name": b.name, "created": founded, "labels": b.labels, "location": location(locations[0]),
		"public_net": object{"enabled": true, "ipv4": object{"ip": "203.0.113.10", "dns_ptr": nil}, "ipv6": object{"ip": "2001:db8::1", "dns_ptr": nil}},
		"load_balancer_type": schema.LoadBalancerType{
			ID: 1, Name: "lb", MaxConnections: 10000, MaxServices: 5, MaxTargets: b.room, Prices: []schema.PricingLoadBalancerTypePrice{},
		},
		"private_net": []schema.LoadBalancerPrivateNet{{Network: NetworkID, IP: b.ip}},
		"protection":  schema.LoadBalancerProtection{}, "algorithm": schema.LoadBalancerAlgorithm{Type: "round_robin"},
		"services": []object{}, "targets": targets, "included_traffic": 0, "ingoing_traffic": nil, "outgoing_traffic": nil,
	}
}

func (c *Cloud) balancer(id int64) *balancer {
	return first(c.balancers, func(b *balancer) bool { return b.id == id })
}

func (c *Cloud) listBalancers(r *http.Request) reply {
	selected := selection(r)
	return page(r, "load_balancers", filter(c.balancers, func(b *balancer) bool { return selected(b.name, b.labels) }), (*balancer).view)
}

func (c *Cloud) getBalancer(r *http.Request) reply {
	b := c.balancer(pathID(r))
	if b == nil {
		return notFound("load balancer")
	}
	return ok(object{"load_balancer": b.view()})
}

// idleBalancer returns the load balancer of a request's path, or else the refusal.
func (c *Cloud) idleBalancer(r *http.Request) (*balancer, reply) {
	b := c.balancer(pathID(r))
	switch {
	case b == nil:
		return nil, notFound("load balancer")
	case c.busy(b.resource()):
		return nil, locked("load balancer")
	}
	return b, reply{}
}

func (c *Cloud) addTarget(r *http.Request, body schema.LoadBalancerActionAddTargetRequest) reply {
	b, refusal := c.idleBalancer(r)
	if b == nil {
		return refusal
	}
	if body.Server == nil {
		return invalid("server", "only server targets are simulated")
	}
	target := Target{ServerID: body.Server.ID, PrivateIP: body.UsePrivateIP != nil && *body.UsePrivateIP}
	switch s := c.server(target.ServerID); {
	case s == nil:
		return notFound("server")
	case b.has(s.id):
		return refuse(http.StatusUnprocessableEntity, "target_already_defined", "the target is already defined")
	case target.PrivateIP && s.in(NetworkID) == nil:
		return refuse(http.StatusUnprocessableEntity, "server_not_attached_to_network", "the server is not in the load balancer's network")
	case len(b.targets) >= b.room:
		return refuse(http.StatusForbidden, "resource_limit_exceeded", "target limit reached")
	}
	return c.start("add_target", b.resource(), nil, func(_ time.Time, succeeded bool) {
		if succeeded && c.server(target.ServerID) != nil {
			b.put(target)
		}
	}).accepted()
}

func (c *Cloud) removeTarget(r *http.Request, body schema.LoadBalancerActionRemoveTargetRequest) reply {
	b, refusal := c.idleBalancer(r)
	if b == nil {
		return refusal
	}
	if body.Server == nil {
		return invalid("server", "only server targets are simulated")
	}
	// A target whose server is gone is still listed, and yet is not found.
	if !b.has(body.Server.ID) || c.server(body.Server.ID) == nil {
		return refuse(http.StatusUnprocessableEntity, "load_balancer_target_not_found", "target not found")
	}
	return c.start("remove_target", b.resource(), nil, func(_ time.Time, succeeded bool) {
		if succeeded {
			b.drop(body.Server.ID)
		}
	}).accepted()
}

// AddBalancer adds the load balancer that the cloud controller manager would
// make for a Service, with room for that many targets, and returns its id.
func (c *Cloud) AddBalancer(name, serviceUID string, room int) int64 {
	defer c.enter()()
	b := &balancer{
		id: c.newID(), name: name, room: room, ip: fmt.Sprintf("10.0.255.%d", 254-len(c.balancers)),
		labels: map[string]string{"hcloud-ccm/service-uid": serviceUID},
	}
	c.balancers = append(c.balancers, b)
	return b.id
}

// AddTarget reports whether the server exists and there was room.
func (c *Cloud) AddTarget(balancer int64, target Target) bool {
	defer c.enter()()
	return c.server(target.ServerID) != nil && c.balancer(balancer).put(target)
}

// Targets returns those of a load balancer.
func (c *Cloud) Targets(balancer int64) []Target {
	defer c.enter()()
	return slices.Clone(c.balancer(balancer).targets)
}
