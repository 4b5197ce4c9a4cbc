package linodesim

import (
	"maps"
	"net/http"
	"slices"
)

const maxCount = 100

var atAccountLimit = invalid("", "You've reached a limit for the number of active services on your account. Please contact Support to request an increase.")

func (c *Cloud) getCluster(*http.Request) (object, *refusal) {
	tier := "standard"
	if c.options.Enterprise {
		tier = "enterprise"
	}
	return object{"id": ClusterID, "label": "simulated", "region": Region, "k8s_version": "1.34", "tier": tier, "tags": []string{}}, nil
}

func (c *Cloud) poolObject(p *pool) object {
	nodes := []object{}
	for _, n := range p.nodes {
		hiddenUntilMade := c.options.Enterprise && n.instance == nil
		if c.now.Before(c.unlistedUntil) || hiddenUntilMade {
			continue
		}
		entry := object{"id": n.id, "instance_id": nil, "status": "not_ready"}
		if n.instance != nil {
			entry["instance_id"] = n.instance.id
			if n.instance.status == "running" {
				entry["status"] = "ready"
			}
		}
		nodes = append(nodes, entry)
	}
	labels := map[string]string{}
	maps.Copy(labels, p.Labels)
	return object{
		"id": p.id, "type": p.Type, "count": p.Count, "nodes": nodes, "labels": labels,
		"tags": notNull(p.Tags), "taints": notNull(p.Taints), "disks": notNull(p.Disks),
		"autoscaler": object{"enabled": p.Autoscaler.Enabled, "min": max(p.Count, 1), "max": max(p.Count, 1)},
	}
}

func notNull[T any](list []T) []T { return append([]T{}, list...) }

func (c *Cloud) listPools(*http.Request) ([]object, *refusal) {
	return render(c.pools, c.poolObject), nil
}

func (c *Cloud) getPool(r *http.Request) (object, *refusal) {
	p := c.pool(pathID(r, "pool"))
	if p == nil {
		return nil, notFound
	}
	return c.poolObject(p), nil
}

func (c *Cloud) postPool(r *http.Request) (object, *refusal) {
	var settings Pool
	if refused := decode(r, &settings); refused != nil {
		return nil, refused
	}
	if refused := c.checkPool(settings, 0); refused != nil {
		return nil, refused
	}
	p := c.newPool(settings)
	c.resize(p)
	return c.poolObject(p), nil
}

func (c *Cloud) putPool(r *http.Request) (object, *refusal) {
	p := c.pool(pathID(r, "pool"))
	if p == nil {
		return nil, notFound
	}
	// Each field that is sent replaces the pool's own.
	settings := p.Pool
	settings.Labels, settings.Tags, settings.Taints = nil, slices.Clone(p.Tags), slices.Clone(p.Taints)
	if refused := decode(r, &settings); refused != nil {
		return nil, refused
	}
	if settings.Labels == nil {
		settings.Labels = p.Labels
	}
	if refused := c.checkPool(settings, p.Count); refused != nil {
		return nil, refused
	}
	p.Pool = settings
	c.resize(p)
	return c.poolObject(p), nil
}

func (c *Cloud) checkPool(settings Pool, countBefore int) *refusal {
	_, known := plans[settings.Type]
	switch {
	case !known:
		return invalid("type", "A valid plan type by that ID was not found")
	case settings.Count < c.minCount() || settings.Count > maxCount:
		return invalid("count", "Must be 1-100")
	case slices.ContainsFunc(settings.Tags, func(tag string) bool { return len(tag) < 3 || len(tag) > 50 }):
		return invalid("tags", "Length must be 3-50 characters")
	case c.soldOut && settings.Count > countBefore:
		return atAccountLimit
	}
	return nil
}

func (c *Cloud) minCount() int {
	if c.options.Enterprise {
		return 0
	}
	return 1
}

func (c *Cloud) deletePool(r *http.Request) (object, *refusal) {
	p := c.pool(pathID(r, "pool"))
	if p == nil {
		return nil, notFound
	}
	c.removePool(p)
	return object{}, nil
}

func (c *Cloud) deleteNode(r *http.Request) (object, *refusal) {
	for _, p := range c.pools {
		n := first(p.nodes, func(n *node) bool { return n.id == r.PathValue("node") && !n.deleted })
		if n == nil {
			continue
		}
		if p.Count <= c.minCount() {
			return nil, invalid("", "Cannot delete the last node of a pool")
		}
		p.Count--
		c.retire(p, n)
		return object{}, nil
	}
	return nil, notFound
}
