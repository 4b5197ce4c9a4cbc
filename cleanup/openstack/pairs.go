package openstack

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// AddressPairsHook names the hook that takes a departed Node's pod CIDR out of
// the allowed address pairs of the cluster's remaining ports.
const AddressPairsHook = "address-pairs"

type addressPairs struct {
	client *openstackclient.Client
	ports  locks
}

func (*addressPairs) Name() string { return AddressPairsHook }

func (h *addressPairs) Find(ctx context.Context, survey cleanup.Survey) ([]cleanup.Leftover, error) {
	departures := slices.DeleteFunc(slices.Clone(survey.Departures), func(d cleanup.Departure) bool {
		return d.Node == nil || len(d.Node.PodCIDRs) == 0
	})
	if survey.Step == cleanup.Before || survey.Live == nil || len(departures) == 0 {
		return nil, nil
	}
	ports, err := h.neighbours(ctx, departures)
	if err != nil {
		return nil, err
	}
	ofLiveNode := liveServers(ports, survey.Live)
	var leftovers []cleanup.Leftover
	for _, d := range departures {
		for _, p := range ports {
			// Another cluster on the same network may use the same pod CIDR.
			if !ofLiveNode[p.server()] && !outlives(p, d.Machine) {
				continue
			}
			for _, pair := range p.Pairs {
				if orphaned(parseRange(pair.IP), d.Node, survey) {
					leftovers = append(leftovers, cleanup.Leftover{
						MachineID: d.Machine.ID,
						Key:       p.ID + "/" + pair.IP + "/" + pair.MAC,
						What:      fmt.Sprintf("address pair %s of port %s", pair.IP, p.ID),
						Freed:     parseRange(pair.IP),
						Detail:    map[string]string{"port": p.ID, "ip": pair.IP, "mac": pair.MAC},
					})
				}
			}
		}
	}
	return leftovers, nil
}

// neighbours reads the ports of the networks that the machines were on.
func (h *addressPairs) neighbours(ctx context.Context, departures []cleanup.Departure) ([]port, error) {
	var addresses []machine.Address
	for _, d := range departures {
		addresses = append(addresses, d.Machine.Addresses...)
	}
	_, ports, err := readNetworks(ctx, h.client, addresses)
	return ports, err
}

// liveServers leaves out a Node that has no pod CIDR yet: it may be about to
// get the one that was freed.
func liveServers(ports []port, live *machine.Nodes) map[string]bool {
	index := machine.NewIndex(openstackclient.Naming)
	var servers []string
	for _, p := range ports {
		if _, known := index.Position(p.server()); !known && p.server() != "" {
			index.Add(machine.Machine{ID: p.server()})
			servers = append(servers, p.server())
		}
	}
	ours := map[string]bool{}
	for _, node := range live.All() {
		if match, err := index.Find(node); err == nil && len(node.PodCIDRs) > 0 {
			ours[servers[match.Position]] = true
		}
	}
	return ours
}

// outlives reports whether p is the departed machine's own port, which stays if
// it was made beforehand and may be plugged into another server.
func outlives(p port, departed machine.Machine) bool {
	return p.DeviceID == "" && slices.ContainsFunc(p.addresses(), func(a machine.Address) bool { return slices.Contains(departed.Addresses, a) })
}

// orphaned is false for the whole pod range, which Magnum puts on every port.
func orphaned(pair netip.Prefix, departed *machine.Node, survey cleanup.Survey) bool {
	wanted := func(live *machine.Node) bool { return slices.ContainsFunc(live.PodCIDRs, pair.Overlaps) }
	return slices.ContainsFunc(departed.PodCIDRs, func(own netip.Prefix) bool { return covers(own, pair) }) &&
		!slices.ContainsFunc(survey.PodCIDRs, func(whole netip.Prefix) bool { return covers(pair, whole) }) &&
		!slices.ContainsFunc(survey.Live.All(), wanted)
}

func (h *addressPairs) Remove(ctx context.Context, leftover cleanup.Leftover) error {
	portID, doomed := leftover.Detail["port"], pair{IP: leftover.Detail["ip"], MAC: leftover.Detail["mac"]}
	neutron, err := h.client.Network(ctx)
	if err != nil {
		return err
	}
	release, err := h.ports.acquire(ctx, portID)
	if err != nil {
		return err
	}
	defer release()
	err = until(ctx, replacePatience, "other writers still put it back", func() (bool, error) {
		p, err := openstackclient.Get[port](ctx, neutron, "port", "ports", portID)
		if err != nil || !slices.Contains(p.Pairs, doomed) {
			return true, err
		}
		p.Pairs = slices.DeleteFunc(p.Pairs, func(kept pair) bool { return kept == doomed })
		return false, replaceList(ctx, neutron, p.Revision, listUpdate[pair]{"port": {"allowed_address_pairs": p.Pairs}}, "ports", portID)
	})
	if err != nil && !fault.Is(err, fault.NotFound) {
		return fmt.Errorf("removing %s: %w", leftover.What, err)
	}
	return nil
}
