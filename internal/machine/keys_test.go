package machine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/machine"
)

func TestKeysLeadToEveryNodeThatAnyClueTiesToAMachine(t *testing.T) {
	const uuid, swapped = "01020304-0506-0708-090a-0b0c0d0e0f10", "04030201-0605-0807-090a-0b0c0d0e0f10"
	byUUID := machine.Naming{BySystemUUID: true, Parse: func(id string) (string, bool) { return strings.CutPrefix(id, "openstack:///") }}
	var all []*machine.Node
	for _, providerID := range []string{"", "k3s://worker", "cloud://7", "cloud://007", "cloud://8", "openstack:///" + uuid, "openstack:///other"} {
		for _, name := range []string{"worker", "stranger"} {
			for _, systemUUID := range []string{"", strings.ToUpper(uuid), swapped} {
				all = append(all, &machine.Node{Name: name, ProviderID: providerID, SystemUUID: systemUUID})
			}
		}
	}
	nodes := machine.NewNodes(all)
	for id, naming := range map[string]machine.Naming{"7": machine.Numbered("cloud://"), uuid: byUUID} {
		m, index := machine.Machine{ID: id, Name: "Worker"}, machine.NewIndex(naming)
		index.Add(m)
		found := new(machine.NodeFinder).Find(nodes, naming, m.Keys())
		for _, n := range all {
			_, err := index.Find(n)
			_, weakErr := index.Find(&machine.Node{Name: n.Name, SystemUUID: n.SystemUUID})
			tied := !errors.Is(err, machine.ErrNoMatch) || weakErr == nil
			if tied != slices.Contains(found, n) {
				t.Errorf("machine %s and %+v: tied = %v, and the keys disagree", id, n, tied)
			}
		}
	}
}
