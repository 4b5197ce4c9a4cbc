package guard

import (
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// hostIndex finds the Node that a backend is for.
type hostIndex struct {
	byMachine map[string]cleanup.Host
	byAddress map[machine.Address]cleanup.Host
	// byNodeIP is for addresses that a Node reports and the cloud doesn't list.
	byNodeIP map[netip.Addr]cleanup.Host
}

func indexHosts(hosts []cleanup.Host) hostIndex {
	x := hostIndex{map[string]cleanup.Host{}, map[machine.Address]cleanup.Host{}, map[netip.Addr]cleanup.Host{}}
	for _, h := range hosts {
		x.byMachine[h.Machine.ID] = h
		for _, address := range h.Machine.Addresses {
			x.byAddress[address] = h
		}
		for _, ip := range slices.Concat(h.Node.InternalIPs, h.Node.ExternalIPs) {
			x.byNodeIP[ip] = h
		}
	}
	return x
}

func (x hostIndex) find(b cleanup.Backend) (cleanup.Host, bool) {
	if b.MachineID != "" {
		h, ok := x.byMachine[b.MachineID]
		return h, ok
	}
	if h, ok := x.byAddress[b.Address]; ok {
		return h, true
	}
	h, ok := x.byNodeIP[b.Address.IP]
	return h, ok
}
