// Package liveness establishes what is alive, for the sweep and the guard. They
// have no record of a departure to go by, so they need proof from both sides:
// the cloud says that a machine or an address is no more, and no Node disagrees.
package liveness

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Target is what a route or a backend points at: a machine, or else an address.
type Target struct {
	MachineID string
	Address   machine.Address
}

// OfBackend returns the target of a backend.
func OfBackend(b cleanup.Backend) Target {
	if b.MachineID != "" {
		return Target{MachineID: b.MachineID}
	}
	return Target{Address: b.Address}
}

// OfRoute returns the target of a route.
func OfRoute(r cleanup.Route) Target { return Target{Address: r.Gateway} }

// NeededBy reports whether Kubernetes keeps the target alive, whatever the cloud says.
func (t Target) NeededBy(nodes *machine.Nodes, naming machine.Naming) bool {
	if t.MachineID != "" {
		return nodes.HaveReadyMachine(naming, t.MachineID)
	}
	return nodes.HaveAddress(t.Address.IP)
}

// Snapshot is one reading of a cluster's Nodes and an account's machines.
type Snapshot struct {
	// Nodes is nil without Kubernetes.
	Nodes *machine.Nodes
	// Hosts are the Nodes that run, beyond doubt, on machines of the account.
	Hosts []cleanup.Host

	cloud     cleanup.Cloud
	departing func(machineID string) bool
	machines  []machine.Machine
	index     *machine.Index
	homes     map[string][]netip.Addr // the Hosts' addresses, by network
	// hasRouteController is set if the CCM has reported on any Host's route.
	hasRouteController bool

	// Probe fills these.
	gone      map[string]bool
	vacant    map[machine.Address]bool
	witnesses []witness
}

// Take lists the account's machines and ties nodes to them. departing says
// which machines package cleanup is dealing with, and may be nil.
func Take(ctx context.Context, cloud cleanup.Cloud, nodes *machine.Nodes, departing func(machineID string) bool) (*Snapshot, error) {
	machines, err := cloud.Machines.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing machines: %w", err)
	}
	newest, err := describeNewest(ctx, cloud, nodes, machines)
	if err != nil {
		return nil, fmt.Errorf("reading the machines of new Nodes: %w", err)
	}
	machines = slices.Concat(machines, newest)
	s := &Snapshot{
		Nodes: nodes, cloud: cloud, departing: departing, machines: machines,
		index: machine.NewIndex(cloud.Naming),
		homes: map[string][]netip.Addr{}, gone: map[string]bool{}, vacant: map[machine.Address]bool{},
	}
	for _, m := range machines {
		s.index.Add(m)
	}
	for _, node := range nodes.All() {
		match, err := s.index.Find(node)
		if err != nil {
			continue
		}
		m := machines[match.Position]
		s.Hosts = append(s.Hosts, cleanup.Host{Node: node, Machine: m})
		s.hasRouteController = s.hasRouteController || node.Routed
		for _, a := range m.Addresses {
			s.homes[a.Network] = append(s.homes[a.Network], a.IP)
		}
	}
	return s, nil
}

// listLag is a generous bound on the age of a list of machines.
const listLag = 2 * time.Minute

// describeNewest asks about the machines of new Nodes that the list lacks. One
// that another tool has just made would otherwise go unseen for a minute.
func describeNewest(ctx context.Context, cloud cleanup.Cloud, nodes *machine.Nodes, listed []machine.Machine) ([]machine.Machine, error) {
	unlisted := map[string]bool{}
	for _, node := range nodes.All() {
		if time.Since(node.Created) > listLag {
			continue
		}
		if id, ok := cloud.Naming.Parse(node.ProviderID); ok {
			unlisted[id] = true
		}
	}
	for _, m := range listed {
		delete(unlisted, m.ID)
	}
	if len(unlisted) == 0 {
		return nil, nil
	}
	return cloud.Machines.Describe(ctx, slices.Sorted(maps.Keys(unlisted)))
}

// Probe asks the cloud about those targets that nothing is known to claim. A
// machine that is gone stays gone, so it is not asked about again if earlier,
// which may be nil, knew.
func (s *Snapshot) Probe(ctx context.Context, targets []Target, earlier *Snapshot) error {
	ids, addresses := s.suspects(targets)
	for _, id := range ids {
		if earlier != nil && earlier.gone[id] {
			s.gone[id] = true
			continue
		}
		gone, err := s.cloud.Machines.Gone(ctx, id)
		if err != nil {
			return fmt.Errorf("looking for machine %s: %w", id, err)
		}
		s.gone[id] = gone
	}
	if len(addresses) == 0 {
		return nil
	}
	s.witnesses = s.chooseWitnesses(addresses)
	for _, w := range s.witnesses {
		addresses[w.address] = true
	}
	holders, err := s.cloud.Machines.Holders(ctx, slices.SortedFunc(maps.Keys(addresses), compareAddresses))
	if err != nil {
		return fmt.Errorf("looking for the holders of %d addresses: %w", len(addresses), err)
	}
	for a := range addresses {
		_, held := holders[a]
		s.vacant[a] = !held
	}
	return nil
}

func (s *Snapshot) suspects(targets []Target) (ids []string, addresses map[machine.Address]bool) {
	addresses = map[machine.Address]bool{}
	for _, t := range targets {
		switch {
		case s.Lists(t) || s.Departing(t.MachineID) || t.NeededBy(s.Nodes, s.cloud.Naming):
		case t.MachineID != "":
			ids = append(ids, t.MachineID)
		case t.Address.IP.IsValid():
			addresses[t.Address] = true
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), addresses
}

// Lists reports whether the target is a machine that the cloud has listed. Such a
// target is never dead.
func (s *Snapshot) Lists(t Target) bool {
	_, listed := s.index.Position(t.MachineID)
	return listed
}

// Dead returns the proof that a probed target is dead, or "". It counts only
// if there is no [Snapshot.Doubt].
func (s *Snapshot) Dead(t Target) string {
	deadInCloud := s.vacant[t.Address]
	if t.MachineID != "" {
		deadInCloud = s.gone[t.MachineID]
	}
	switch {
	case !deadInCloud || t.NeededBy(s.Nodes, s.cloud.Naming):
		return ""
	case t.MachineID != "":
		return fmt.Sprintf("the cloud says that machine %s no longer exists", t.MachineID)
	case s.Nodes == nil:
		return fmt.Sprintf("nothing in the cloud has %s", t.Address.IP)
	}
	return fmt.Sprintf("nothing in the cloud has %s, and no Node", t.Address.IP)
}

// Departing reports whether package cleanup is dealing with a machine.
func (s *Snapshot) Departing(machineID string) bool {
	return machineID != "" && s.departing != nil && s.departing(machineID)
}

// Inhabits reports whether one of the Hosts lives in that range of a network.
func (s *Snapshot) Inhabits(network string, subnet netip.Prefix) bool {
	return slices.ContainsFunc(s.homes[network], subnet.Contains)
}

// AnyMachineIn reports whether any machine of the account has an address in a
// range, in whichever network.
func (s *Snapshot) AnyMachineIn(subnet netip.Prefix) bool {
	return slices.ContainsFunc(s.machines, func(m machine.Machine) bool {
		return slices.ContainsFunc(m.Addresses, func(a machine.Address) bool { return subnet.Contains(a.IP) })
	})
}

// Local reports whether a backend could ever have been one of the cluster's
// Nodes. One in a network where no Node lives was put there by someone else.
func (s *Snapshot) Local(b cleanup.Backend) bool {
	return b.MachineID != "" || len(s.homes[b.Address.Network]) > 0
}
