package linodesim

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
)

var (
	backendLabel = regexp.MustCompile(`^[a-zA-Z0-9_.-]{3,32}$`)
	privateRange = netip.MustParsePrefix("192.168.128.0/17")
)

func (c *Cloud) backendAt(r *http.Request) (*balancer, *config, *Node) {
	b, cfg := c.configAt(r)
	if cfg == nil {
		return nil, nil, nil
	}
	return b, cfg, first(cfg.backends, func(n *Node) bool { return n.ID == pathID(r, "backend") })
}

func (c *Cloud) backendObject(b *balancer, cfg *config, n *Node) object {
	status, vpcConfig := "DOWN", 0
	if slices.ContainsFunc(c.instances, func(i *instance) bool { return i.status == "running" && b.reaches(n, i) }) {
		status = "UP"
	}
	if n.Subnet != 0 {
		vpcConfig = b.vpcConfig
	}
	return object{
		"id": n.ID, "address": n.Address, "label": n.Label, "weight": n.Weight, "mode": n.Mode, "status": status,
		"config_id": cfg.id, "nodebalancer_id": b.id, "vpc_config_id": nullable(vpcConfig),
	}
}

func (c *Cloud) listBackends(r *http.Request) ([]object, *refusal) {
	b, cfg := c.configAt(r)
	if cfg == nil {
		return nil, notFound
	}
	return render(cfg.backends, func(n *Node) object { return c.backendObject(b, cfg, n) }), nil
}

func (c *Cloud) getBackend(r *http.Request) (object, *refusal) {
	b, cfg, n := c.backendAt(r)
	if n == nil {
		return nil, notFound
	}
	return c.backendObject(b, cfg, n), nil
}

// postBackend takes the same address twice, since nothing says that the API refuses.
func (c *Cloud) postBackend(r *http.Request) (object, *refusal) {
	b, cfg := c.configAt(r)
	if cfg == nil {
		return nil, notFound
	}
	n := &Node{}
	if refused := decode(r, n); refused != nil {
		return nil, refused
	}
	if refused := b.checkBackend(cfg.protocol, n); refused != nil {
		return nil, refused
	}
	c.addBackend(cfg, n)
	return c.backendObject(b, cfg, n), nil
}

func (b *balancer) checkBackend(protocol string, n *Node) *refusal {
	switch ip := n.Address.Addr(); {
	case !backendLabel.MatchString(n.Label):
		return invalid("label", "Length must be 3-32 characters")
	case n.Subnet != 0 && n.Subnet != subnetOf(b.VPC):
		return invalid("subnet_id", "Not a backend subnet of the NodeBalancer")
	case n.Subnet != 0 && !subnetRange.Contains(ip):
		return invalid("address", "Must be in the subnet")
	case n.Subnet == 0 && !ip.Is6() && !privateRange.Contains(ip):
		return invalid("address", "Must be a private IPv4 address with a port")
	case n.Mode != "" && protocol == udp:
		return invalid("mode", "Not valid for UDP")
	}
	return nil
}

func (c *Cloud) deleteBackend(r *http.Request) (object, *refusal) {
	_, cfg, n := c.backendAt(r)
	if n == nil {
		return nil, notFound
	}
	cfg.backends = without(cfg.backends, n)
	return object{}, nil
}
