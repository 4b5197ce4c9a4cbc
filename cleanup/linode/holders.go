package linode

import (
	"context"
	"net/netip"
	"strings"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/machine"
)

func (m machines) Holders(ctx context.Context, addresses []machine.Address) (map[machine.Address]string, error) {
	holders := map[machine.Address]string{}
	if len(addresses) == 0 {
		return holders, nil
	}
	all, inVPCs, err := m.inventory(ctx)
	if err != nil {
		return nil, err
	}
	owners := map[machine.Address]string{}
	for _, one := range all {
		for _, address := range one.Addresses {
			owners[anywhere(address)] = one.ID
		}
	}
	for _, address := range addresses {
		holder, owned := owners[anywhere(address)]
		if !owned {
			holder = otherHolder(address, inVPCs)
		}
		if holder != "" {
			holders[address] = holder
		}
	}
	return holders, nil
}

// anywhere drops the region of a public address, which is unique without it.
func anywhere(address machine.Address) machine.Address {
	if _, network := locate(address); network == publicNetwork {
		address.Network = publicNetwork
	}
	return address
}

// otherHolder says why an address that no Linode lists may still be in use.
func otherHolder(address machine.Address, inVPCs []linodego.VPCIP) string {
	switch _, network := locate(address); {
	case network == privateNetwork, network == publicNetwork && isSLAAC(address.IP):
		return ""
	case !strings.HasPrefix(network, vpcNetwork):
		// It may be in an IPv6 range that is routed to a Linode, or not ours at all.
		return "an address outside the account's inventory"
	}
	for _, entry := range inVPCs {
		if vpcAddress(entry.Region, entry.VPCID, address.IP) == address && covers(entry, address.IP) {
			return "a routed range or a service in the VPC"
		}
	}
	return ""
}

// isSLAAC reports whether ip was made from a MAC address, as a Linode's own is.
func isSLAAC(ip netip.Addr) bool {
	octets := ip.As16()
	return ip.Is6() && octets[11] == 0xff && octets[12] == 0xfe
}

func covers(entry linodego.VPCIP, ip netip.Addr) bool {
	if own, ok := parseIP(text(entry.Address)); ok && own == ip {
		return true
	}
	routed, err := netip.ParsePrefix(text(entry.AddressRange))
	return err == nil && routed.Contains(ip)
}
