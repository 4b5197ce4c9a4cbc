package conformance

import (
	"maps"
	"slices"
	"testing"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func (s *stage) describe(server sim.Server) machine.Machine {
	s.Helper()
	machines, err := s.account.Cloud.Machines.Describe(s.Context(), []string{server.ID})
	s.must(err)
	if len(machines) != 1 || machines[0].ID != server.ID {
		s.Fatalf("%s is described as %v", server.ID, machines)
	}
	return machines[0]
}

// addressOf returns the server's internal IP, with its network.
func (s *stage) addressOf(server sim.Server) machine.Address {
	s.Helper()
	addresses := s.describe(server).Addresses
	i := slices.IndexFunc(addresses, func(a machine.Address) bool { return a.IP == server.IP })
	if i < 0 {
		s.Fatalf("%s has addresses %v, without %s", server.Name, addresses, server.IP)
	}
	return addresses[i]
}

func machineIDs(machines []machine.Machine) []string {
	return each(machines, func(m machine.Machine) string { return m.ID })
}

func TestListingAndDescribingAgree(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		listed, err := s.account.Cloud.Machines.List(s.Context())
		s.must(err)
		for _, server := range s.world.Servers() {
			i := slices.Index(machineIDs(listed), server.ID)
			if i < 0 || !slices.Contains(listed[i].Addresses, s.addressOf(server)) {
				s.Errorf("%s at %v is not in the list %v", server.Name, s.addressOf(server), listed)
			}
		}
	})
}

func TestOnlyADeletedMachineIsGoneAndItsAddressVacant(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		machines, servers := s.account.Cloud.Machines, s.servers(subject)
		dead, alive := servers[0], servers[1]
		addresses := []machine.Address{s.addressOf(dead), s.addressOf(alive)}
		// Whatever this leaves in a cache is about to be wrong.
		_, err := machines.Holders(s.Context(), addresses)
		s.must(err)
		s.destroy(dead)

		holders, err := machines.Holders(s.Context(), addresses)
		s.must(err)
		if want := (map[machine.Address]string{addresses[1]: alive.ID}); !maps.Equal(holders, want) {
			s.Errorf("holders %v, want %v", holders, want)
		}
		for id, want := range map[string]bool{dead.ID: true, alive.ID: false} {
			if gone, err := machines.Gone(s.Context(), id); gone != want || err != nil {
				s.Errorf("Gone(%s) = %t, %v", id, gone, err)
			}
		}
		described, err := machines.Describe(s.Context(), []string{dead.ID, alive.ID})
		s.must(err)
		s.same("described", machineIDs(described), []string{alive.ID})
	})
}

func TestAFailedReadNeverMakesAMachineAbsent(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		server := s.servers(subject)[0]
		address := s.addressOf(server)
		has := func(machines []machine.Machine) bool {
			return slices.ContainsFunc(machines, func(m machine.Machine) bool { return m.ID == server.ID && slices.Contains(m.Addresses, address) })
		}
		s.spoilEachRead(func() {
			if gone, _ := s.account.Cloud.Machines.Gone(s.Context(), server.ID); gone {
				s.Error("it is gone")
			}
		})
		s.spoilEachRead(func() {
			if holders, err := s.account.Cloud.Machines.Holders(s.Context(), []machine.Address{address}); err == nil && holders[address] == "" {
				s.Error("its address is vacant")
			}
		})
		s.spoilEachRead(func() {
			if listed, err := s.account.Cloud.Machines.List(s.Context()); err == nil && !has(listed) {
				s.Error("it is not listed with its address")
			}
		})
		s.spoilEachRead(func() {
			if described, err := s.account.Cloud.Machines.Describe(s.Context(), []string{server.ID}); err == nil && !has(described) {
				s.Error("it is not described with its address")
			}
		})
	})
}
