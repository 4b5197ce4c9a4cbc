package linode

import (
	"net/netip"
	"slices"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// What the CCM gives every backend.
const (
	ccmWeight                      = 100
	minLabelLength, maxLabelLength = 3, 32
)

// included applies the annotation by which CCM releases 0.8.2 to 0.9.1 exclude a
// Node. An annotated Node that is a backend shows a release that ignores it.
func (v *view) included(hosts []cleanup.Host) []cleanup.Host {
	annotated := func(host cleanup.Host) bool {
		_, ok := host.Node.Annotations[excludeAnnotation]
		return ok
	}
	for _, host := range hosts {
		pointsAtHost := func(backend cleanup.Backend) bool { return slices.Contains(host.Machine.Addresses, backend.Address) }
		if annotated(host) && slices.ContainsFunc(v.backends, pointsAtHost) {
			return hosts
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), annotated)
}

// wanted leaves out a host whose Linode lacks the address that its Node claims.
func (v *view) wanted(config linodego.NodeBalancerConfig, port uint16, reach reach, hosts []cleanup.Host) []cleanup.Backend {
	var backends []cleanup.Backend
	for _, host := range hosts {
		node := linodego.NodeBalancerNode{Label: labelOf(host.Node.Name), Weight: ccmWeight, Mode: linodego.ModeAccept}
		backend := v.backend(config, node, netip.AddrPortFrom(reach.addressOf(host), port), reach.subnet)
		if slices.Contains(host.Machine.Addresses, backend.Address) {
			backends = append(backends, backend)
		}
	}
	return backends
}

// addressOf is zero for a host that has no address of this kind. A Node gets its
// addresses and annotations from the CCM, so while that is down they are taken
// from the Linode, as the CCM would take them.
func (r reach) addressOf(host cleanup.Host) netip.Addr {
	switch {
	case r.ipv6:
		return annotatedOr(host, publicIPv6Annotation, func(address machine.Address) bool { return address.IP.Is6() })
	case r.subnet == nil:
		return annotatedOr(host, privateIPAnnotation, func(address machine.Address) bool {
			_, network := locate(address)
			return network == privateNetwork
		})
	case len(host.Node.InternalIPs) > 0:
		return host.Node.InternalIPs[0]
	}
	return firstOf(host.Machine, func(address machine.Address) bool {
		vpc, _ := vpcOf(address)
		return vpc == r.subnet.VPC
	})
}

// annotatedOr returns the address in an annotation, or else the Node's first
// InternalIP if it is of the kind, or else the Linode's first of the kind.
func annotatedOr(host cleanup.Host, annotation string, ofKind func(machine.Address) bool) netip.Addr {
	if annotated, ok := host.Node.Annotations[annotation]; ok {
		ip, _ := parseIP(annotated)
		return ip
	}
	claimed := firstOf(host.Machine, func(address machine.Address) bool {
		return ofKind(address) && slices.Index(host.Node.InternalIPs, address.IP) == 0
	})
	if claimed.IsValid() {
		return claimed
	}
	return firstOf(host.Machine, ofKind)
}

func firstOf(one machine.Machine, matches func(machine.Address) bool) netip.Addr {
	if i := slices.IndexFunc(one.Addresses, matches); i >= 0 {
		return one.Addresses[i].IP
	}
	return netip.Addr{}
}

// labelOf fits a Node's name into a backend's label.
func labelOf(name string) string {
	if len(name) < minLabelLength {
		return "node-" + name
	}
	return name[:min(len(name), maxLabelLength)]
}
