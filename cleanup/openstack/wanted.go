package openstack

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// selected applies the Service's node selector, or else the default one.
func (b *balancers) selected(service *corev1.Service, hosts []cleanup.Host) []cleanup.Host {
	text, annotated := service.Annotations[nodeSelectorAnnotation]
	if !annotated {
		text = b.options.NodeSelector
	}
	selector := parseSelector(text)
	return slices.DeleteFunc(slices.Clone(hosts), func(host cleanup.Host) bool { return !selector.matches(host.Node.Labels) })
}

// memberSubnet is the one subnet that OCCM gives all of a Service's members, in
// its order of preference. The members that exist stand in for those of OCCM's
// settings that we can't see.
func (b *balancers) memberSubnet(s share, hosts []cleanup.Host) string {
	annotations := s.service.Annotations
	class := b.options.Classes[annotations[classAnnotation]]
	var ofPeers string
	for _, port := range s.ports {
		for _, m := range port.pool.members {
			ofPeers = cmp.Or(ofPeers, m.SubnetID)
		}
	}
	configured := cmp.Or(annotations[memberSubnetAnnotation], class.MemberSubnet, ofPeers, b.options.MemberSubnet, annotations[subnetAnnotation], class.Subnet)
	if configured != "" {
		return configured
	}
	return s.detectSubnet(hosts)
}

// detectSubnet stands for OCCM's look at whichever Node comes first. That is
// also how the load balancer got its own subnet, so that one is preferred.
func (s share) detectSubnet(hosts []cleanup.Host) string {
	var first string
	for _, host := range hosts {
		subnet := addressOf(host, memberIP(host, s.service)).Network
		if subnet == s.balancer.SubnetID {
			return subnet
		}
		first = cmp.Or(first, subnet)
	}
	return cmp.Or(first, s.balancer.SubnetID)
}

func (s share) wanted(port servedPort, hosts []cleanup.Host, memberSubnet string, serial bool) (wanted []cleanup.Backend) {
	monitorPort := s.monitorPort(port)
	for _, host := range hosts {
		m := member{Port: int(port.NodePort)}
		if serial {
			// OCCM then sets nothing else, and ignores the Service's IP family.
			m.Address = firstIP(host)
			m.Name = serialName(host.Node.Name, m.Address, m.Port)
		} else {
			m.Address = memberIP(host, s.service)
			m.Name, m.SubnetID, m.MonitorPort = host.Node.Name, memberSubnet, monitorPort
		}
		if m.Address.IsValid() {
			wanted = append(wanted, port.pool.backend(m, addressOf(host, m.Address)))
		}
	}
	return wanted
}

// monitorPort is zero where the health monitor checks the node port itself.
func (s share) monitorPort(port servedPort) int {
	// OVN has no HTTP monitors.
	if port.pool.MonitorID == "" || s.balancer.Provider == ovnProvider {
		return 0
	}
	// Nor has Octavia for UDP, before API 2.16. The other members show which it is.
	peers := port.pool.members
	peersHaveNone := len(peers) > 0 && !slices.ContainsFunc(peers, func(m member) bool { return m.MonitorPort != 0 })
	if port.Protocol == corev1.ProtocolUDP && peersHaveNone {
		return 0
	}
	return int(s.service.Spec.HealthCheckNodePort)
}

// addressOf adds the subnet, if the machine has that IP on a port.
func addressOf(host cleanup.Host, ip netip.Addr) machine.Address {
	for _, address := range host.Machine.Addresses {
		if address.IP == ip {
			return address
		}
	}
	return machine.Address{IP: ip}
}
