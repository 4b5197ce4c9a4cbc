package network

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

const (
	mostPairs = 10
	// firstHost leaves room for the gateway and two DHCP agents.
	firstHost = 4
)

type port struct {
	named
	NetworkID   string    `json:"network_id"`
	MAC         string    `json:"mac_address"`
	DeviceID    string    `json:"device_id"`
	DeviceOwner string    `json:"device_owner"`
	FixedIPs    []fixedIP `json:"fixed_ips"`
	Pairs       []pair    `json:"allowed_address_pairs"`
	Groups      []string  `json:"security_groups"`
	Secured     *bool     `json:"port_security_enabled"`
	Revision    int       `json:"revision_number"`
}

type fixedIP struct {
	SubnetID string     `json:"subnet_id"`
	IP       netip.Addr `json:"ip_address"`
}

type pair struct {
	IP  string `json:"ip_address"`
	MAC string `json:"mac_address"`
}

// Port is a port of the first subnet, or the first address of any other port.
type Port struct {
	ID string
	IP netip.Addr
}

// CreatePort makes a port in the first subnet with the lowest free address.
// Magnum gives its workers' ports the whole pod range as an address pair.
func (n *Network) CreatePort(name string, addressPairs ...string) Port {
	defer n.lock()()
	p := n.addPort(name, n.subnets.get(SubnetID), netip.Addr{})
	for _, ip := range addressPairs {
		p.Pairs = append(p.Pairs, pair{ip, p.MAC})
	}
	return Port{p.ID, p.FixedIPs[0].IP}
}

// Attach binds a port to a server, as Nova does, and reports whether the port
// exists. With no server it unbinds the port, which keeps its address: Nova
// deletes only the ports that it made.
func (n *Network) Attach(portID, serverID string) (Port, bool) {
	defer n.lock()()
	p := n.ports.get(portID)
	if p == nil {
		return Port{}, false
	}
	p.DeviceID, p.DeviceOwner = serverID, "compute:nova"
	if serverID == "" {
		p.DeviceOwner = ""
	}
	p.Revision++
	return Port{p.ID, p.FixedIPs[0].IP}, true
}

// DeletePort frees a port's address. Whatever points at the address stays.
func (n *Network) DeletePort(portID string) {
	defer n.lock()()
	n.ports.remove(portID)
}

func (n *Network) addPort(name string, in *subnet, ip netip.Addr) *port {
	if !ip.IsValid() {
		taken := n.taken(in)
		ip = in.CIDR.Addr()
		for i := 0; i < firstHost || taken[ip]; i++ {
			ip = ip.Next()
		}
	}
	p := &port{named: n.name(name), NetworkID: in.NetworkID, FixedIPs: []fixedIP{{in.ID, ip}}, Pairs: []pair{}, Groups: []string{}, Secured: new(true), Revision: 1}
	p.MAC = fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", byte(n.serial>>16), byte(n.serial>>8), byte(n.serial))
	n.ports = append(n.ports, p)
	return p
}

func (n *Network) taken(in *subnet) map[netip.Addr]bool {
	taken := map[netip.Addr]bool{}
	for _, p := range n.ports {
		if p.FixedIPs[0].SubnetID == in.ID {
			taken[p.FixedIPs[0].IP] = true
		}
	}
	return taken
}

func (n *Network) createPort(_ *http.Request, given port) reply {
	var asked fixedIP
	if len(given.FixedIPs) > 0 {
		asked = given.FixedIPs[0]
	}
	at := slices.IndexFunc(n.subnets, func(s *subnet) bool {
		return s.NetworkID == given.NetworkID && s.ID == cmp.Or(asked.SubnetID, s.ID)
	})
	if at < 0 {
		return notFound("Network", given.NetworkID)
	}
	in := n.subnets[at]
	if n.taken(in)[asked.IP] {
		return refuse(http.StatusConflict, "IpAddressAlreadyAllocated", "IP address %s already allocated in subnet %s", asked.IP, in.ID)
	}
	p := n.addPort(given.Name, in, asked.IP)
	p.DeviceID, p.DeviceOwner = given.DeviceID, given.DeviceOwner
	p.Secured = cmp.Or(given.Secured, p.Secured)
	p.Groups = append(p.Groups, given.Groups...)
	p.setPairs(given.Pairs)
	return reply{http.StatusCreated, object{"port": p}}
}

func (p *port) setPairs(pairs []pair) {
	p.Pairs = []pair{}
	for _, given := range pairs {
		p.Pairs = append(p.Pairs, pair{given.IP, cmp.Or(given.MAC, p.MAC)})
	}
}

func (n *Network) updatePort(r *http.Request, p *port) reply {
	type update struct {
		Pairs  *[]pair   `json:"allowed_address_pairs"`
		Groups *[]string `json:"security_groups"`
	}
	return accepting("port", func(r *http.Request, given update) reply {
		if refusal, stale := staleRevision(r, p.Revision); stale {
			return refusal
		}
		if given.Pairs != nil && len(*given.Pairs) > mostPairs {
			return refuse(http.StatusBadRequest, "AllowedAddressPairExhausted", "The number of allowed address pair exceeds the maximum %d.", mostPairs)
		}
		if given.Groups != nil {
			if refusal, refused := n.refuseGroups(p, *given.Groups); refused {
				return refusal
			}
		}
		p.Revision++
		updated := *p
		if given.Groups != nil {
			updated.Groups = *given.Groups
		}
		if given.Pairs != nil {
			updated.setPairs(*given.Pairs)
		}
		if n.losePortUpdates > 0 {
			n.losePortUpdates--
		} else {
			*p = updated
		}
		return reply{http.StatusOK, object{"port": updated}}
	})(r)
}
