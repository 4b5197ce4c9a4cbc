package network

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

const active = "ACTIVE"

// Octavia serves /v2/lbaas/ and /v2.0/lbaas/.
func (n *Network) Octavia() http.Handler {
	return n.serve(routes{
		"GET /providers": func(*http.Request) reply {
			return reply{http.StatusOK, object{"providers": []object{{"name": "amphora"}, {"name": "ovn"}}}}
		},
		"GET /loadbalancers":         func(r *http.Request) reply { return list(n, r, "loadbalancers", n.balancers, false) },
		"POST /loadbalancers":        accepting("loadbalancer", n.createBalancer),
		"GET /loadbalancers/{id}":    with(&n.balancers, "Load Balancer", show[*balancer]("loadbalancer")),
		"DELETE /loadbalancers/{id}": with(&n.balancers, "Load Balancer", n.deleteBalancer),
		"GET /listeners":             func(r *http.Request) reply { return list(n, r, "listeners", n.listeners, false) },
		"POST /listeners":            accepting("listener", n.createListener),
		"GET /pools":                 func(r *http.Request) reply { return list(n, r, "pools", n.pools, false) },
		"POST /pools":                accepting("pool", n.createPool),
		"POST /healthmonitors":       accepting("healthmonitor", n.createMonitor),

		"GET /pools/{id}/members": with(&n.pools, "Pool", func(r *http.Request, p *pool) reply {
			return list(n, r, "members", p.members, false)
		}),
		"PUT /pools/{id}/members":             with(&n.pools, "Pool", n.replaceMembers),
		"POST /pools/{id}/members":            with(&n.pools, "Pool", n.createMember),
		"GET /pools/{id}/members/{member}":    with(&n.pools, "Pool", showMember),
		"DELETE /pools/{id}/members/{member}": with(&n.pools, "Pool", n.deleteMember),
	}, func(r refusal) object {
		return object{"faultcode": "Client", "faultstring": r.message, "debuginfo": nil}
	}, "/v2/lbaas", "/v2.0/lbaas")
}

type ref struct {
	ID string `json:"id"`
}

type balancer struct {
	named
	Status   string     `json:"provisioning_status"`
	Provider string     `json:"provider"`
	SubnetID string     `json:"vip_subnet_id"`
	VIP      netip.Addr `json:"vip_address"`
	PortID   string     `json:"vip_port_id"`
	Tags     []string   `json:"tags"`

	due    time.Time
	finish func()
}

type listener struct {
	named
	Protocol   string   `json:"protocol"`
	Port       int      `json:"protocol_port"`
	PoolID     string   `json:"default_pool_id,omitempty"`
	Balancers  []ref    `json:"loadbalancers"`
	BalancerID string   `json:"loadbalancer_id,omitempty"`
	Tags       []string `json:"tags"`
}

type pool struct {
	named
	Balancers  []ref  `json:"loadbalancers"`
	ListenerID string `json:"listener_id,omitempty"`
	MonitorID  string `json:"healthmonitor_id,omitempty"`
	// Updated is in whole seconds, and moves with each change of a member.
	Updated string `json:"updated_at,omitempty"`
	// Members appear here by id alone.
	Members []ref `json:"members"`

	balancer *balancer
	members  table[*member]
}

// begin starts a change. Until it is done, the whole load balancer is immutable.
func (b *balancer) begin(status string, step time.Duration, finish func()) {
	b.Status, b.due, b.finish = status, time.Now().Add(step), finish
}

func (b *balancer) settle() {
	if b.finish == nil || time.Now().Before(b.due) {
		return
	}
	b.finish()
	b.finish = nil
	if b.Status != "ERROR" {
		b.Status = active
	}
}

func immutable(kind, id string) reply {
	return refuse(http.StatusConflict, "", "%s %s is immutable and cannot be updated.", kind, id)
}

func (n *Network) addBalancer(b *balancer, in *subnet, vip netip.Addr) {
	p := n.addPort("octavia-lb-"+b.ID, in, vip)
	p.DeviceID, p.DeviceOwner = "lb-"+b.ID, "Octavia"
	b.Provider, b.SubnetID, b.VIP, b.PortID = cmp.Or(b.Provider, "amphora"), in.ID, p.FixedIPs[0].IP, p.ID
	n.balancers = append(n.balancers, b)
}

func (n *Network) createBalancer(_ *http.Request, given balancer) reply {
	in := n.subnets.get(given.SubnetID)
	if in == nil {
		return refuse(http.StatusBadRequest, "", "Subnet %s not found.", given.SubnetID)
	}
	given.named = n.name(given.Name)
	n.addBalancer(&given, in, given.VIP)
	given.begin("PENDING_CREATE", n.step, func() {})
	return reply{http.StatusCreated, object{"loadbalancer": given}}
}

// deleteBalancer always cascades.
func (n *Network) deleteBalancer(_ *http.Request, b *balancer) reply {
	if b.finish != nil {
		return immutable("Load Balancer", b.ID)
	}
	n.listeners = slices.DeleteFunc(n.listeners, func(l *listener) bool { return l.Balancers[0].ID == b.ID })
	n.pools = slices.DeleteFunc(n.pools, func(p *pool) bool { return p.balancer == b })
	n.ports.remove(b.PortID)
	n.balancers.remove(b.ID)
	return noContent
}

func (n *Network) createListener(_ *http.Request, given listener) reply {
	b := n.balancers.get(given.BalancerID)
	switch {
	case b == nil:
		return notFound("Load Balancer", given.BalancerID)
	case b.Status != active:
		return immutable("Load Balancer", b.ID)
	}
	given.named, given.Balancers, given.BalancerID = n.name(given.Name), []ref{{b.ID}}, ""
	n.listeners = append(n.listeners, &given)
	b.begin("PENDING_UPDATE", n.step, func() {})
	return reply{http.StatusCreated, object{"listener": given}}
}

func (n *Network) addPool(name string, to *listener) *pool {
	p := &pool{named: n.name(name), Balancers: to.Balancers, Members: []ref{}, balancer: n.balancers.get(to.Balancers[0].ID)}
	to.PoolID = p.ID
	n.pools = append(n.pools, p)
	return p
}

func (n *Network) createPool(_ *http.Request, given pool) reply {
	l := n.listeners.get(given.ListenerID)
	if l == nil {
		return notFound("Listener", given.ListenerID)
	}
	b := n.balancers.get(l.Balancers[0].ID)
	if b.Status != active {
		return immutable("Load Balancer", b.ID)
	}
	b.begin("PENDING_UPDATE", n.step, func() {})
	return reply{http.StatusCreated, object{"pool": n.addPool(given.Name, l)}}
}

// monitor checks nothing: no packet is ever sent here.
type monitor struct {
	named
	PoolID string `json:"pool_id"`
}

func (n *Network) createMonitor(_ *http.Request, given monitor) reply {
	p := n.pools.get(given.PoolID)
	switch {
	case p == nil:
		return notFound("Pool", given.PoolID)
	case p.balancer.Status != active:
		return immutable("Load Balancer", p.balancer.ID)
	}
	given.named = n.name(given.Name)
	p.MonitorID = given.ID
	p.balancer.begin("PENDING_UPDATE", n.step, func() {})
	return reply{http.StatusCreated, object{"healthmonitor": given}}
}
