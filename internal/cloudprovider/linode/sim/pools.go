package linodesim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// Pool is the part of an LKE pool that its owner sets.
type Pool struct {
	Type       string                      `json:"type"`
	Count      int                         `json:"count"`
	Tags       []string                    `json:"tags"`
	Labels     map[string]string           `json:"labels"`
	Taints     []linodego.LKENodePoolTaint `json:"taints"`
	Disks      []linodego.LKENodePoolDisk  `json:"disks"`
	Autoscaler struct {
		Enabled bool `json:"enabled"`
	} `json:"autoscaler"`

	// These are LKE Enterprise's. Label replaces the pool's id in the labels of new Linodes.
	Label          string `json:"label"`
	K8sVersion     string `json:"k8s_version"`
	UpdateStrategy string `json:"update_strategy"`
}

type pool struct {
	Pool
	id    int
	nodes []*node
}

type node struct {
	id string
	// instance is nil until LKE has made the Linode.
	instance *instance
	deleted  bool
}

// AddPool adds a pool whose nodes are already running, and returns its id.
func (c *Cloud) AddPool(settings Pool) int {
	defer c.lock()()
	p := c.newPool(settings)
	for range p.Count {
		n := c.newNode(p)
		c.launch(p, n)
		n.instance.status = "running"
	}
	return p.id
}

// EditPool changes a pool from outside.
func (c *Cloud) EditPool(id int, edit func(*Pool)) {
	defer c.lock()()
	p := c.pool(id)
	edit(&p.Pool)
	c.resize(p)
}

// Pools returns the cluster's pools by id.
func (c *Cloud) Pools() map[int]Pool {
	defer c.lock()()
	all := map[int]Pool{}
	for _, p := range c.pools {
		all[p.id] = p.Pool
	}
	return all
}

func (c *Cloud) pool(id int) *pool {
	return first(c.pools, func(p *pool) bool { return p.id == id })
}

func (c *Cloud) newPool(settings Pool) *pool {
	settings.Type = cmp.Or(settings.Type, "g6-standard-2")
	p := &pool{Pool: settings, id: c.newID()}
	c.pools = append(c.pools, p)
	return p
}

func (c *Cloud) newNode(p *pool) *node {
	n := &node{id: fmt.Sprintf("%d-%08x0000", p.id, uint32(c.newID())*2654435761)}
	p.nodes = append(p.nodes, n)
	return n
}

// resize makes the nodes match the count. Of a lower count Linode chooses the
// victims, and here it chooses the oldest.
func (c *Cloud) resize(p *pool) {
	live := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n.deleted })
	for _, n := range live[:max(len(live)-p.Count, 0)] {
		c.retire(p, n)
	}
	for range p.Count - len(live) {
		c.provision(p, c.newNode(p))
	}
}

func (c *Cloud) provision(p *pool, n *node) {
	c.after(c.step/2, func() {
		if n.deleted || c.stalled {
			return
		}
		i := c.launch(p, n)
		c.after(c.step/2, func() {
			if i.status == "provisioning" {
				i.status = "running"
			}
		})
	})
}

func (c *Cloud) launch(p *pool, n *node) *instance {
	poolID, suffix, _ := strings.Cut(n.id, "-")
	l := Linode{Label: fmt.Sprintf("lke%d-%s-%s", ClusterID, cmp.Or(p.Label, poolID), suffix)}
	if c.options.Reach == ByVPC {
		l.VPC = VPC
	}
	n.instance = c.createInstance(&instance{Linode: l, linodeType: p.Type, pool: p, node: n})
	return n.instance
}

// retire takes a node out of its pool. Its Linode goes a little later.
func (c *Cloud) retire(p *pool, n *node) {
	n.deleted = true
	if n.instance != nil {
		n.instance.status = "shutting_down"
	}
	if !c.options.KeepsListing {
		p.nodes = without(p.nodes, n)
	}
	if c.stuck {
		return
	}
	c.after(c.step/2, func() {
		p.nodes = without(p.nodes, n)
		c.removeInstance(n.instance)
	})
}

func (c *Cloud) removePool(p *pool) {
	p.Count = 0
	c.resize(p)
	c.pools = without(c.pools, p)
}

func (p *pool) describe(server *sim.Server, n *node) {
	server.Key = n.id
	server.Labels["lke.linode.com/pool-id"] = strconv.Itoa(p.id)
	maps.Copy(server.Labels, p.Labels)
}

// key is what tidyscale calls a one-node pool.
func (p *pool) key() string {
	if i := slices.IndexFunc(p.Tags, func(tag string) bool { return strings.HasPrefix(tag, "tidyscale-") }); i >= 0 {
		return p.Tags[i]
	}
	return "pool-" + strconv.Itoa(p.id)
}
