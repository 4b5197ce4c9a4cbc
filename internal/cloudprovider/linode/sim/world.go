package linodesim

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	"github.com/tidyscale/tidyscale/internal/secret"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const tokenVariable = "LINODE_TOKEN"

// smallTypes all have 2 CPUs and 4 GiB. Each group of one-node pools needs its own.
var smallTypes = []string{"g6-standard-2", "g6-dedicated-2", "g7-premium-2"}

// World is an LKE cluster with one Service. It implements [sim.World].
type World struct {
	*Cloud
	layout  sim.Layout
	service *corev1.Service
	// poolIDs or types has an entry for each group's name.
	poolIDs map[string]int
	types   map[string]string
}

var _ sim.World = (*World)(nil)

// NewWorld makes each group a pool.
func NewWorld(layout sim.Layout) *World { return NewWorldWith(layout, Options{}) }

// NewWorldWith is NewWorld with options. A group that can be empty makes the
// cluster an Enterprise one.
func NewWorldWith(layout sim.Layout, options Options) *World {
	if !options.OneNodePools && slices.ContainsFunc(layout.Groups, func(g sim.Group) bool { return g.Min == 0 || g.Size == 0 }) {
		options.Enterprise = true
	}
	w := &World{Cloud: New(layout.Step, options), layout: layout, poolIDs: map[string]int{}, types: map[string]string{}}
	for i, group := range layout.Groups {
		if !options.OneNodePools {
			w.poolIDs[group.Name] = w.AddPool(Pool{Count: group.Size})
			continue
		}
		if i >= len(smallTypes) {
			panic(fmt.Sprintf("a world has at most %d groups of one-node pools", len(smallTypes)))
		}
		w.types[group.Name] = smallTypes[i]
		for range group.Size {
			w.AddPool(Pool{Type: smallTypes[i], Count: 1})
		}
	}
	web := Balancer{Service: "web"}
	if options.Reach == ByVPC {
		web.VPC = VPC
	}
	if options.Frontend {
		web.Frontend = frontendRange.Addr().Next().Next()
	}
	if layout.NoBalancer {
		w.awaited, w.service = web.Service, newService(web.Service, defaultPorts())
	} else {
		w.service = w.AddBalancer(web)
	}
	if options.Frontend {
		w.service.Annotations = map[string]string{serviceAnnotation + "frontend-subnet-id": strconv.Itoa(FrontendSubnet(VPC))}
	}
	return w
}

// Section implements [sim.World].
func (w *World) Section() string { return "linode" }

// Settings implements [sim.World].
func (w *World) Settings(baseURL string) (cloudprovider.Settings, map[string]string) {
	return w.settings(baseURL), map[string]string{tokenVariable: Token}
}

func (w *World) settings(baseURL string) *linode.Settings {
	settings := &linode.Settings{Token: secret.Ref{Env: tokenVariable}, Endpoint: baseURL + "/v4", Cluster: ClusterID}
	if w.layout.Step != 0 {
		settings.PollInterval = max(w.layout.Step/4, time.Millisecond)
	}
	if w.options.OneNodePools {
		settings.OneNodePools = &linode.OneNodePools{Min: 1, Max: 254}
	}
	for _, group := range w.layout.Groups {
		limits := cloudprovider.Group{Min: group.Min, Max: group.Max}
		if w.options.OneNodePools {
			settings.OneNodePools.Types = append(settings.OneNodePools.Types, linode.Type{Type: w.types[group.Name], Group: limits})
		} else {
			settings.Groups = append(settings.Groups, linode.Group{Name: group.Name, Pool: w.poolIDs[group.Name], Group: limits})
		}
	}
	return settings
}

// GroupID implements [sim.World].
func (w *World) GroupID(name string) string {
	if w.options.OneNodePools {
		return w.types[name]
	}
	return name
}

// PoolID returns the id of a group's pool.
func (w *World) PoolID(group string) int { return w.poolIDs[group] }

// Servers implements [sim.World].
func (w *World) Servers() []sim.Server {
	defer w.lock()()
	servers := make([]sim.Server, len(w.instances))
	for n, i := range w.instances {
		servers[n] = w.placed(i.server(), i.pool)
	}
	return servers
}

// History implements [sim.World].
func (w *World) History() []sim.Change {
	defer w.lock()()
	changes := make([]sim.Change, len(w.history))
	for i, past := range w.history {
		changes[i] = past.Change
		changes[i].Server = w.placed(past.Server, past.pool)
	}
	return changes
}

// placed adds what a server is called in the layout.
func (w *World) placed(server sim.Server, p *pool) sim.Server {
	if p == nil {
		return server
	}
	for _, group := range w.layout.Groups {
		if w.poolIDs[group.Name] == p.id || w.types[group.Name] == p.Type {
			server.Group = group.Name
		}
	}
	if w.options.OneNodePools {
		server.Key = p.key()
	}
	return server
}

// Grow implements [sim.World].
func (w *World) Grow(group string) {
	defer w.lock()()
	p := w.pool(w.poolIDs[group])
	if w.options.OneNodePools {
		p = w.newPool(Pool{Type: w.types[group]})
	}
	p.Count++
	w.resize(p)
}

// Destroy deletes a node through LKE, so that it is not replaced unless its
// pool would be left too small. The Linode is gone at once.
func (w *World) Destroy(id string) {
	defer w.lock()()
	i := w.instanceNamed(id)
	switch {
	case i == nil:
		return
	case i.pool == nil || i.node.deleted:
	case w.options.OneNodePools && i.pool.Count == 1:
		w.removePool(i.pool)
	default:
		i.pool.Count = max(i.pool.Count-1, w.minCount())
		w.retire(i.pool, i.node)
		w.resize(i.pool)
	}
	w.removeInstance(i)
}

// Protect implements [sim.World]. LKE nodes can't be protected.
func (w *World) Protect(string) bool { return false }

// Routes implements [sim.World]. Linode has no route table.
func (w *World) Routes() []sim.Route { return nil }

// AddRoute implements [sim.World].
func (w *World) AddRoute(sim.Route) bool { return false }

// Service implements [sim.World].
func (w *World) Service() *corev1.Service { return w.service.DeepCopy() }

// Backends implements [sim.World].
func (w *World) Backends() []sim.Backend {
	var backends []sim.Backend
	for _, n := range w.Nodes(w.service.Name) {
		backend := sim.Backend{IP: n.Address.Addr()}
		if backend.IP.Is6() {
			backend.ServerID = w.ownerOf(backend.IP)
		}
		backends = append(backends, backend)
	}
	return backends
}

// ownerOf finds the Linode that has or had an IPv6 address. None is reused.
func (w *World) ownerOf(ip netip.Addr) string {
	defer w.lock()()
	for _, past := range w.history {
		if past.ipv6 == ip {
			return strconv.Itoa(past.id)
		}
	}
	return ""
}

// AddBackend implements [sim.World].
func (w *World) AddBackend(server sim.Server) bool {
	w.Attach(w.service.Name, w.addressOf(server), server.Name)
	return true
}

// DropBackend implements [sim.World].
func (w *World) DropBackend(server sim.Server) {
	defer w.lock()()
	w.balancerOf(w.service.Name).drop(func(n *Node) bool { return n.Address.Addr() == w.addressOf(server) })
}

func (w *World) addressOf(server sim.Server) netip.Addr {
	if w.options.Reach == ByIPv6 {
		return netip.MustParsePrefix(server.Annotations["node.k8s.linode.com/public-ipv6"]).Addr()
	}
	return server.IP
}
