package liveness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// witnessesPerNetwork keeps the cost of a probe apart from the cluster's size.
const witnessesPerNetwork = 5

// witness is an address that should be held. Asking about it along with the
// suspects shows whether the read can see anything at all: credentials of
// another project see a shared router, and none of the ports behind it.
type witness struct {
	address machine.Address
	// node is the Ready Node that lives there, if any.
	node string
}

func (s *Snapshot) chooseWitnesses(suspects map[machine.Address]bool) []witness {
	room := map[string]int{}
	for a := range suspects {
		room[a.Network] = witnessesPerNetwork
	}
	var chosen []witness
	call := func(m machine.Machine, node string) {
		for _, a := range m.Addresses {
			called := func(w witness) bool { return w.address == a }
			if room[a.Network] > 0 && !s.Departing(m.ID) && !slices.ContainsFunc(chosen, called) {
				room[a.Network]--
				chosen = append(chosen, witness{address: a, node: node})
			}
		}
	}
	for _, h := range s.Hosts {
		if s.staying(h) {
			call(h.Machine, h.Node.Name)
		}
	}
	for _, m := range s.machines {
		call(m, "")
	}
	return chosen
}

// Doubt says why what looks dead can't be believed, or returns "". It asks for
// signs of life and sets no ratio, because a table that has leaked for a year
// rightly holds far more dead routes than live ones.
func (s *Snapshot) Doubt() string {
	if s.Nodes != nil && len(s.Nodes.All()) == 0 {
		return "Kubernetes lists no Nodes"
	}
	alive := map[string]bool{}
	for _, w := range s.witnesses {
		switch {
		case !s.vacant[w.address]:
			alive[w.address.Network] = true
		case w.node != "":
			return fmt.Sprintf("the cloud says that nothing has %s, yet Node %s is Ready there", w.address.IP, w.node)
		}
	}
	anyDead := slices.Contains(slices.Collect(maps.Values(s.gone)), true)
	for _, a := range slices.SortedFunc(maps.Keys(s.vacant), compareAddresses) {
		if s.vacant[a] && !alive[a.Network] {
			return fmt.Sprintf("no machine at all can be seen in network %s; check that the credentials are those of the cluster's project", a.Network)
		}
		anyDead = anyDead || s.vacant[a]
	}
	if anyDead && s.Nodes != nil && len(s.Hosts) == 0 {
		return "no Node runs on a machine of this account; check that the kubeconfig and the credentials belong to one cluster"
	}
	return ""
}

func compareAddresses(a, b machine.Address) int {
	return cmp.Or(cmp.Compare(a.Network, b.Network), a.IP.Compare(b.IP))
}
