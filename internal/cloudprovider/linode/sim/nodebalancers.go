package linodesim

import (
	"cmp"
	"net/http"
	"slices"
)

func (b *balancer) object() object {
	frontend, subnet := "public", 0
	if b.Frontend.IsValid() {
		frontend, subnet = "vpc", FrontendSubnet(b.VPC)
	}
	return object{
		"id": b.id, "label": b.label, "region": b.Region, "hostname": b.hostname(), "ipv4": b.ip, "ipv6": b.ipv6,
		"tags": notNull(b.tags), "client_conn_throttle": b.throttle,
		"frontend_address_type": frontend, "frontend_vpc_subnet_id": nullable(subnet),
	}
}

func (c *Cloud) listBalancers(r *http.Request) (objects []object, _ *refusal) {
	wanted, _ := filterOf(r)
	for _, b := range c.balancers {
		v4, v6 := b.ip.String(), b.ipv6.String()
		if cmp.Or(wanted["ipv4"], v4) == v4 && cmp.Or(wanted["ipv6"], v6) == v6 {
			objects = append(objects, b.object())
		}
	}
	return objects, nil
}

func (c *Cloud) listInstanceBalancers(r *http.Request) (objects []object, _ *refusal) {
	i := c.instanceNamed(r.PathValue("instance"))
	if i == nil {
		return nil, notFound
	}
	for _, b := range c.balancers {
		counts := func(n *Node) bool {
			hidden := c.options.ListsOnlyPrivate && n.Address.Addr() != i.Private
			return b.reaches(n, i) && !hidden
		}
		if slices.ContainsFunc(b.configs, func(cfg *config) bool { return slices.ContainsFunc(cfg.backends, counts) }) {
			objects = append(objects, b.object())
		}
	}
	return objects, nil
}

func (c *Cloud) balancerAt(r *http.Request) *balancer {
	return first(c.balancers, func(b *balancer) bool { return b.id == pathID(r, "balancer") })
}

// attachment is a subnet in a request.
type attachment struct {
	Subnet int `json:"subnet_id"`
}

// balancerSettings is the body of a creation or an update.
type balancerSettings struct {
	Label        string           `json:"label"`
	Region       string           `json:"region"`
	Tags         []string         `json:"tags"`
	Throttle     int              `json:"client_conn_throttle"`
	Configs      []configSettings `json:"configs"`
	VPCs         []attachment     `json:"vpcs"`
	FrontendVPCs []attachment     `json:"frontend_vpcs"`
	Firewall     int              `json:"firewall_id"`
}

func (c *Cloud) postBalancer(r *http.Request) (object, *refusal) {
	var settings balancerSettings
	if refused := decode(r, &settings); refused != nil {
		return nil, refused
	}
	if settings.Firewall != 0 {
		return nil, unsimulated("a firewall")
	}
	wanted, refused := c.attach(Balancer{Service: c.awaited, Region: settings.Region}, settings.VPCs, settings.FrontendVPCs)
	if refused != nil {
		return nil, refused
	}
	b := c.newBalancer(wanted)
	b.label, b.tags, b.throttle = cmp.Or(settings.Label, b.label), settings.Tags, settings.Throttle
	for _, port := range settings.Configs {
		if _, refused := c.addConfig(b, port); refused != nil {
			return nil, refused
		}
	}
	c.balancers, c.awaited = append(c.balancers, b), ""
	return b.object(), nil
}

func (c *Cloud) getBalancer(r *http.Request) (object, *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	return b.object(), nil
}

func (c *Cloud) putBalancer(r *http.Request) (object, *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	settings := balancerSettings{Label: b.label, Tags: b.tags, Throttle: b.throttle}
	if refused := decode(r, &settings); refused != nil {
		return nil, refused
	}
	b.label, b.tags, b.throttle = settings.Label, settings.Tags, settings.Throttle
	return b.object(), nil
}

func (c *Cloud) deleteBalancer(r *http.Request) (object, *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	c.balancers = without(c.balancers, b)
	return object{}, nil
}

// listBalancerFirewalls has none to list, since none can be attached here.
func (c *Cloud) listBalancerFirewalls(r *http.Request) ([]object, *refusal) {
	if c.balancerAt(r) == nil {
		return nil, notFound
	}
	return nil, nil
}
