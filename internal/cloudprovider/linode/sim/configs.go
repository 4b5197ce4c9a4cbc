package linodesim

import (
	"cmp"
	"net/http"
	"slices"
)

// configSettings is the body of a config's creation or rebuild.
type configSettings struct {
	Port     int32   `json:"port"`
	Protocol string  `json:"protocol"`
	Nodes    []*Node `json:"nodes"`
}

func (b *balancer) configObject(cfg *config) object {
	return object{"id": cfg.id, "nodebalancer_id": b.id, "port": cfg.port.Port, "protocol": cfg.protocol}
}

func (c *Cloud) configAt(r *http.Request) (*balancer, *config) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, nil
	}
	return b, first(b.configs, func(cfg *config) bool { return cfg.id == pathID(r, "config") })
}

func (c *Cloud) listConfigs(r *http.Request) ([]object, *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	return render(b.configs, b.configObject), nil
}

func (c *Cloud) postConfig(r *http.Request) (object, *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	var settings configSettings
	if refused := decode(r, &settings); refused != nil {
		return nil, refused
	}
	cfg, refused := c.addConfig(b, settings)
	if refused != nil {
		return nil, refused
	}
	return b.configObject(cfg), nil
}

func (c *Cloud) addConfig(b *balancer, settings configSettings) (*config, *refusal) {
	if slices.ContainsFunc(b.configs, func(cfg *config) bool { return cfg.port.Port == settings.Port }) {
		return nil, invalid("port", "Must be unique in the NodeBalancer")
	}
	cfg := &config{id: c.newID(), protocol: "http"}
	if refused := c.rebuild(b, cfg, settings); refused != nil {
		return nil, refused
	}
	b.configs = append(b.configs, cfg)
	return cfg, nil
}

func (c *Cloud) deleteConfig(r *http.Request) (object, *refusal) {
	b, cfg := c.configAt(r)
	if cfg == nil {
		return nil, notFound
	}
	b.configs = without(b.configs, cfg)
	return object{}, nil
}

func (c *Cloud) postRebuild(r *http.Request) (object, *refusal) {
	b, cfg := c.configAt(r)
	if cfg == nil {
		return nil, notFound
	}
	var settings configSettings
	if refused := decode(r, &settings); refused != nil {
		return nil, refused
	}
	if refused := c.rebuild(b, cfg, settings); refused != nil {
		return nil, refused
	}
	return b.configObject(cfg), nil
}

// rebuild replaces all of a config's backends, or none. Only one that is sent
// with its id keeps it.
func (c *Cloud) rebuild(b *balancer, cfg *config, settings configSettings) *refusal {
	protocol := cmp.Or(settings.Protocol, cfg.protocol)
	for _, n := range settings.Nodes {
		if n.ID != 0 && !slices.ContainsFunc(cfg.backends, func(old *Node) bool { return old.ID == n.ID }) {
			return invalid("nodes", "The config has no node of that id")
		}
		if refused := b.checkBackend(protocol, n); refused != nil {
			return refused
		}
	}
	cfg.port.Port, cfg.protocol, cfg.backends = settings.Port, protocol, nil
	for _, n := range settings.Nodes {
		cfg.port.NodePort = int32(n.Address.Port())
		c.addBackend(cfg, n)
	}
	return nil
}
