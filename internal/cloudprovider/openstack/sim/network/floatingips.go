package network

import "net/netip"

type floatingIP struct {
	named
	PortID  string     `json:"port_id"`
	Address netip.Addr `json:"floating_ip_address"`
}

// AddFloatingIP gives a load balancer a public address.
func (n *Network) AddFloatingIP(balancerID string, address netip.Addr) {
	defer n.lock()()
	n.floatingIPs = append(n.floatingIPs, &floatingIP{n.name(""), n.balancers.get(balancerID).PortID, address})
}
