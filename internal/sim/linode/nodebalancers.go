package linode

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var (
	backendLabel = regexp.MustCompile(`^[a-zA-Z0-9_.-]{3,32}$`)
	privateRange = netip.MustParsePrefix("192.168.128.0/17")
)

func (c *Cloud) listBalancers(*http.Request) ([]object, *refusal) {
	return render(c.balancers, func(b *balancer) object {
		return object{
			"id": b.id, "label": "ccm-" + strconv.FormatInt(int64(b.id), 16), "region": b.Region,
			"hostname": b.hostname(), "ipv4": b.ip, "ipv6": nil, "tags": []string{"kubernetes"},
		}
	}), nil
}

func (c *Cloud) balancerAt(r *http.Request) *balancer {
	return first(c.balancers, func(b *balancer) bool { return b.id == pathID(r, "balancer") })
}

func (c *Cloud) configAt(r *http.Request) (*balancer, *config) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, nil
	}
	return b, first(b.configs, func(cfg *config) bool { return cfg.id == pathID(r, "config") })
}

func (c *Cloud) backendAt(r *http.Request) (*balancer, *config, *Node) {
	b, cfg := c.configAt(r)
	if cfg == nil {
		return nil, nil, nil
	}
	return b, cfg, first(cfg.backends, func(n *Node) bool { return n.ID == pathID(r, "backend") })
}

func (c *Cloud) listBalancerVPCs(r *http.Request) ([]object, *refusal) {
	b := c.balancerAt(r)
	switch {
	case b == nil:
		return nil, notFound
	case b.VPC == 0:
		return nil, nil
	}
	return []object{{"id": b.vpcConfig, "nodebalancer_id": b.id, "vpc_id": b.VPC, "subnet_id": subnetOf(b.VPC), "ipv4_range": "10.0.255.0/30"}}, nil
}

func (c *Cloud) listConfigs(r *http.Request) ([]object, *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	return render(b.configs, func(cfg *config) object {
		return object{"id": cfg.id, "nodebalancer_id": b.id, "port": cfg.port.Port, "protocol": strings.ToLower(string(cfg.port.Protocol))}
	}), nil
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
	switch ip := n.Address.Addr(); {
	case !backendLabel.MatchString(n.Label):
		return nil, invalid("label", "Length must be 3-32 characters")
	case n.Subnet != 0 && n.Subnet != subnetOf(b.VPC):
		return nil, invalid("subnet_id", "The NodeBalancer is not in this subnet")
	case n.Subnet == 0 && !ip.Is6() && !privateRange.Contains(ip):
		return nil, invalid("address", "Must be a private IPv4 address with a port")
	case n.Mode != "" && cfg.port.Protocol == corev1.ProtocolUDP:
		return nil, invalid("mode", "Not valid for UDP")
	}
	c.addBackend(cfg, n)
	return c.backendObject(b, cfg, n), nil
}

func (c *Cloud) deleteBackend(r *http.Request) (object, *refusal) {
	_, cfg, n := c.backendAt(r)
	if n == nil {
		return nil, notFound
	}
	cfg.backends = without(cfg.backends, n)
	return object{}, nil
}
