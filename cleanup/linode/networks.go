package linode

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// A network is spelt "<region>/public", "<region>/private" or
// "<region>/vpc-<id>". Every region has the same private range, and any two
// VPCs may overlap.
const (
	publicNetwork  = "public"
	privateNetwork = "private"
	vpcNetwork     = "vpc-"
)

// plainAddress places an IP that is in no VPC.
func plainAddress(region string, ip netip.Addr) machine.Address {
	ip = ip.Unmap()
	if ip.IsPrivate() {
		return machine.Address{Network: region + "/" + privateNetwork, IP: ip}
	}
	return machine.Address{Network: region + "/" + publicNetwork, IP: ip}
}

func vpcAddress(region string, vpc int, ip netip.Addr) machine.Address {
	return machine.Address{Network: region + "/" + vpcNetwork + strconv.Itoa(vpc), IP: ip}
}

// locate splits a network's name. Both parts are empty for one spelt elsewhere.
func locate(address machine.Address) (region, network string) {
	region, network, ok := strings.Cut(address.Network, "/")
	if !ok {
		return "", ""
	}
	return region, network
}

// parseIP reads an address with or without a prefix length.
func parseIP(text string) (netip.Addr, bool) {
	text, _, _ = strings.Cut(text, "/")
	ip, err := netip.ParseAddr(text)
	return ip, err == nil
}

// vpcOf returns the id of an address's VPC, if it is in one.
func vpcOf(address machine.Address) (int, bool) {
	_, network := locate(address)
	id, inVPC := strings.CutPrefix(network, vpcNetwork)
	vpc, err := strconv.Atoi(id)
	return vpc, inVPC && err == nil
}
