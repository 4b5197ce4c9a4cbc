package machine

import (
	"net/netip"
	"slices"
)

// This file says what a live Node still needs. The hooks and the sweep ask it
// before each removal, and again as the request leaves.

// HaveAddress reports whether any Node has that IP. A Node doesn't say which
// network an address is in, so the same IP in any network counts.
func (s *Nodes) HaveAddress(ip netip.Addr) bool {
	return len(s.withAddress(ip)) > 0
}

// HaveReadyMachine reports whether a Ready Node's provider ID names the machine.
func (s *Nodes) HaveReadyMachine(naming Naming, machineID string) bool {
	return slices.ContainsFunc(s.All(), func(n *Node) bool {
		id, ok := naming.Parse(n.ProviderID)
		return ok && id == machineID && n.Ready
	})
}

// HavePodRange reports whether any Node's pod range overlaps pods.
func (s *Nodes) HavePodRange(pods netip.Prefix) bool {
	return slices.ContainsFunc(s.All(), func(n *Node) bool { return n.HasPodRange(pods) })
}

// UseRoute reports whether any Node may be using a route. A Node whose pod
// ranges are managed outside Kubernetes may be using any route through it.
func (s *Nodes) UseRoute(destination netip.Prefix, gateway netip.Addr) bool {
	return slices.ContainsFunc(s.withAddress(gateway), func(n *Node) bool {
		return len(n.PodCIDRs) == 0 || n.HasPodRange(destination)
	})
}

// HasPodRange reports whether one of the Node's pod ranges overlaps pods.
func (n *Node) HasPodRange(pods netip.Prefix) bool {
	return slices.ContainsFunc(n.PodCIDRs, pods.Overlaps)
}

// withAddress indexes the snapshot when it is first asked, which most never are.
func (s *Nodes) withAddress(ip netip.Addr) []*Node {
	if s == nil {
		return nil
	}
	s.indexOnce.Do(func() {
		s.byIP = map[netip.Addr][]*Node{}
		for _, n := range s.sorted {
			for _, own := range slices.Concat(n.InternalIPs, n.ExternalIPs) {
				s.byIP[own] = append(s.byIP[own], n)
			}
		}
	})
	return s.byIP[ip]
}
