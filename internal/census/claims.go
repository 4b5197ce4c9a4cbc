package census

import (
	"net/netip"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Claims are the targets that Kubernetes keeps alive whatever the cloud says:
// every address of every Node, and the machine of a Ready one.
type Claims struct {
	ips      map[netip.Addr]bool
	machines map[string]bool
}

// ClaimsOf collects the claims of nodes.
func ClaimsOf(naming machine.Naming, nodes *machine.Nodes) Claims {
	c := Claims{ips: map[netip.Addr]bool{}, machines: map[string]bool{}}
	for _, n := range nodes.All() {
		for _, ip := range n.InternalIPs {
			c.ips[ip] = true
		}
		for _, ip := range n.ExternalIPs {
			c.ips[ip] = true
		}
		if id, ok := naming.Parse(n.ProviderID); ok && n.Ready {
			c.machines[id] = true
		}
	}
	return c
}

// Cover reports whether a Node claims the target. Nodes don't say which
// network an address is in, so the same IP in any network counts.
func (c Claims) Cover(t Target) bool {
	if t.MachineID != "" {
		return c.machines[t.MachineID]
	}
	return c.ips[t.Address.IP]
}
