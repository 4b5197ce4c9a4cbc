package hetznersim

import (
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/labels"
)

// Target is where a load balancer sends traffic. One of ServerID, IP and
// Selector is set.
type Target struct {
	ServerID int64
	// IP is a Robot machine's address.
	IP string
	// Selector picks servers by their labels.
	Selector  string
	PrivateIP bool
}

func (t Target) same(other Target) bool {
	return t.ServerID == other.ServerID && t.IP == other.IP && t.Selector == other.Selector
}

func (b *balancer) has(target Target) bool { return slices.ContainsFunc(b.targets, target.same) }

func (b *balancer) drop(target Target) { b.targets = slices.DeleteFunc(b.targets, target.same) }

func (b *balancer) full() bool { return len(b.targets) >= b.kind.MaxTargets }

func (b *balancer) put(target Target) bool {
	if !b.has(target) && !b.full() {
		b.targets = append(b.targets, target)
	}
	return b.has(target)
}

// missing reports whether the target names a server that doesn't exist.
func (c *Cloud) missing(t Target) bool { return t.ServerID != 0 && c.server(t.ServerID) == nil }

func (c *Cloud) viewTarget(t Target) object {
	switch {
	case t.IP != "":
		return object{"type": "ip", "ip": object{"ip": t.IP}, "health_status": []object{}}
	case t.Selector != "":
		selector, err := labels.Parse(t.Selector)
		selected := []object{}
		for _, s := range c.servers {
			if err == nil && selector.Matches(labels.Set(s.labels)) {
				selected = append(selected, c.viewTarget(Target{ServerID: s.id, PrivateIP: t.PrivateIP}))
			}
		}
		return object{"type": "label_selector", "label_selector": object{"selector": t.Selector}, "use_private_ip": t.PrivateIP, "targets": selected}
	}
	return object{"type": "server", "server": object{"id": t.ServerID}, "use_private_ip": t.PrivateIP, "health_status": []object{}}
}

// targetRequest is the body of add_target. That of remove_target is a part of it.
type targetRequest = schema.LoadBalancerActionAddTargetRequest

func targetOf(body targetRequest) (target Target, valid bool) {
	target.PrivateIP = body.UsePrivateIP != nil && *body.UsePrivateIP
	switch {
	case body.Type == "server" && body.Server != nil:
		target.ServerID = body.Server.ID
	case body.Type == "ip" && body.IP != nil:
		target.IP = body.IP.IP
	case body.Type == "label_selector" && body.LabelSelector != nil:
		target.Selector = body.LabelSelector.Selector
	}
	return target, !target.same(Target{})
}

func (c *Cloud) addTarget(b *balancer, body targetRequest) reply {
	target, valid := targetOf(body)
	switch {
	case !valid:
		return invalid("type", "the target doesn't match its type")
	case c.missing(target):
		return notFound("server")
	case b.has(target):
		return refuse(http.StatusUnprocessableEntity, "target_already_defined", "the target is already defined")
	case b.full():
		return refuse(http.StatusForbidden, "resource_limit_exceeded", "target limit reached")
	}
	if code := c.unreachable(b, target); code != "" {
		return refuse(http.StatusUnprocessableEntity, code, "the load balancer can't reach the target that way")
	}
	return c.change("add_target", b.resource(), func() {
		if !c.missing(target) {
			b.put(target)
		}
	})
}

// unreachable returns the code for a target with no address of the kind that it asks for.
func (c *Cloud) unreachable(b *balancer, target Target) (code string) {
	s := c.server(target.ServerID)
	switch {
	case target.PrivateIP && b.attachment == nil:
		return "load_balancer_not_attached_to_network"
	case s == nil:
		return ""
	case target.PrivateIP && s.in(b.attachment.network) == nil:
		return "server_not_attached_to_network"
	case !target.PrivateIP && !s.hasPublicIPv4():
		return "missing_ipv4"
	}
	return ""
}

func (c *Cloud) removeTarget(b *balancer, body targetRequest) reply {
	target, valid := targetOf(body)
	if !valid {
		return invalid("type", "the target doesn't match its type")
	}
	// A target whose server is gone is still listed, and yet is not found.
	if !b.has(target) || c.missing(target) {
		return refuse(http.StatusUnprocessableEntity, "load_balancer_target_not_found", "target not found")
	}
	return c.change("remove_target", b.resource(), func() { b.drop(target) })
}

// AddTarget reports whether the server exists and there was room.
func (c *Cloud) AddTarget(balancer int64, target Target) bool {
	defer c.enter()()
	return !c.missing(target) && c.balancer(balancer).put(target)
}

// DropTarget also removes a target that the API can't.
func (c *Cloud) DropTarget(balancer int64, target Target) {
	defer c.enter()()
	c.balancer(balancer).drop(target)
}

// Targets returns those of a load balancer, if it exists.
func (c *Cloud) Targets(balancer int64) []Target {
	defer c.enter()()
	if b := c.balancer(balancer); b != nil {
		return slices.Clone(b.targets)
	}
	return nil
}
