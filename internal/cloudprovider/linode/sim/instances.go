package linodesim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// Linode describes a machine outside the LKE cluster. What is left out is chosen.
type Linode struct {
	Label, Region string
	Private       netip.Addr
	// VPC is zero for a Linode in none.
	VPC   int
	VPCIP netip.Addr
	// Routed is a range that its VPC sends to it.
	Routed netip.Prefix
}

type instance struct {
	Linode
	id           int
	linodeType   string
	status       string
	created      time.Time
	public, ipv6 netip.Addr
	// pool and node are nil outside the cluster.
	pool *pool
	node *node
}

// AddLinode adds a running Linode that LKE doesn't manage.
func (c *Cloud) AddLinode(l Linode) sim.Server {
	defer c.lock()()
	i := c.createInstance(&instance{Linode: l, linodeType: "g6-standard-2"})
	i.status = "running"
	return i.server()
}

// SetPower switches a Linode off or on. LKE then calls its node not ready.
func (c *Cloud) SetPower(id string, on bool) {
	defer c.lock()()
	c.instanceNamed(id).status = map[bool]string{true: "running", false: "offline"}[on]
}

// DeleteLinode deletes a Linode behind LKE's back, which then replaces it.
func (c *Cloud) DeleteLinode(id string) {
	defer c.lock()()
	i := c.instanceNamed(id)
	c.removeInstance(i)
	if i.node != nil {
		i.node.instance = nil
		c.provision(i.pool, i.node)
	}
}

func (c *Cloud) createInstance(i *instance) *instance {
	i.id, i.status, i.created = 60_000_000+c.newID(), "provisioning", c.now
	i.Region, i.Label = cmp.Or(i.Region, Region), cmp.Or(i.Label, "linode"+strconv.Itoa(i.id))
	i.public = netip.AddrFrom4([4]byte{198, 18, byte(i.id >> 8), byte(i.id)})
	i.ipv6 = netip.MustParseAddr(fmt.Sprintf("2001:db8::f03c:91ff:fe%02x:%x", byte(i.id>>16), uint16(i.id)))
	if !i.Private.IsValid() {
		i.Private = c.lowestFree("192.168.128.2", func(other *instance) netip.Addr { return other.Private })
	}
	if i.VPC != 0 && !i.VPCIP.IsValid() {
		i.VPCIP = c.lowestFree("10.0.0.2", func(other *instance) netip.Addr { return other.VPCIP })
	}
	c.instances = append(c.instances, i)
	c.history = append(c.history, past{sim.Change{At: c.now, Server: i.server()}, i})
	return i
}

// lowestFree hands a freed address straight out again, which is the worst case.
func (c *Cloud) lowestFree(start string, of func(*instance) netip.Addr) netip.Addr {
	taken := map[netip.Addr]bool{}
	for _, i := range c.instances {
		taken[of(i)] = true
	}
	ip := netip.MustParseAddr(start)
	for taken[ip] {
		ip = ip.Next()
	}
	return ip
}

func (c *Cloud) removeInstance(i *instance) {
	if !slices.Contains(c.instances, i) {
		return
	}
	c.instances = without(c.instances, i)
	c.history = append(c.history, past{sim.Change{At: c.now, Server: i.server(), Deleted: true}, i})
	if c.options.DropsBackends {
		for _, b := range c.balancers {
			b.drop(func(n *Node) bool { return b.reaches(n, i) })
		}
	}
}

func (c *Cloud) instanceNamed(id string) *instance {
	return first(c.instances, func(i *instance) bool { return strconv.Itoa(i.id) == id })
}

func (i *instance) server() sim.Server {
	server := sim.Server{
		ID: strconv.Itoa(i.id), Name: i.Label, ProviderID: "linode://" + strconv.Itoa(i.id),
		IP: cmp.Or(i.VPCIP, i.Private), Running: i.status == "running",
		Labels: map[string]string{
			"node.kubernetes.io/instance-type": i.linodeType,
			"topology.kubernetes.io/region":    i.Region,
			"topology.linode.com/region":       i.Region,
		},
		Annotations: map[string]string{
			"node.k8s.linode.com/private-ip":  i.Private.String(),
			"node.k8s.linode.com/public-ipv6": i.ipv6.String() + "/128",
		},
	}
	if i.pool != nil {
		i.pool.describe(&server, i.node)
	}
	return server
}

func (i *instance) object() object {
	cluster := 0
	if i.pool != nil {
		cluster = ClusterID
	}
	return object{
		"id": i.id, "label": i.Label, "region": i.Region, "type": i.linodeType, "status": i.status,
		"ipv4": []netip.Addr{i.public, i.Private}, "ipv6": i.ipv6.String() + "/128",
		"lke_cluster_id": nullable(cluster), "tags": []string{}, "hypervisor": "kvm", "host_uuid": fmt.Sprintf("%040x", i.id),
		"created": timestamp(i.created), "updated": timestamp(i.created),
	}
}

func (i *instance) vpcAddresses() []object {
	entries := []object{}
	add := func(address netip.Addr, routed netip.Prefix) {
		entries = append(entries, object{
			"address": nullable(address), "address_range": nullable(routed), "active": true,
			"linode_id": i.id, "region": i.Region, "vpc_id": i.VPC, "subnet_id": subnetOf(i.VPC),
		})
	}
	if i.VPC != 0 {
		add(i.VPCIP, netip.Prefix{})
	}
	if i.Routed.IsValid() {
		add(netip.Addr{}, i.Routed)
	}
	return entries
}

func (c *Cloud) listInstances(*http.Request) ([]object, *refusal) {
	return render(c.instances, (*instance).object), nil
}

func (c *Cloud) getInstance(r *http.Request) (object, *refusal) {
	i := c.instanceNamed(r.PathValue("instance"))
	if i == nil {
		return nil, notFound
	}
	return i.object(), nil
}

func (c *Cloud) getInstanceAddresses(r *http.Request) (object, *refusal) {
	i := c.instanceNamed(r.PathValue("instance"))
	if i == nil {
		return nil, notFound
	}
	entry := func(ip netip.Addr, kind string) object {
		return object{"address": ip, "type": kind, "public": !ip.IsPrivate(), "linode_id": i.id, "region": i.Region}
	}
	return object{
		"ipv4": object{"public": []object{entry(i.public, "ipv4")}, "private": []object{entry(i.Private, "ipv4")}, "vpc": i.vpcAddresses()},
		"ipv6": object{"slaac": entry(i.ipv6, "ipv6")},
	}, nil
}

func (c *Cloud) listVPCAddresses(*http.Request) ([]object, *refusal) {
	var all []object
	for _, i := range c.instances {
		all = append(all, i.vpcAddresses()...)
	}
	return all, nil
}
