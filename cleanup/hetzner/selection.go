package hetzner

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	operator "k8s.io/apimachinery/pkg/selection"

	"github.com/tidyscale/tidyscale/cleanup"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
)

// selection is the servers that one node selector makes targets.
type selection struct {
	// ids are in the order of the hosts.
	ids []string
	has map[string]bool
}

// selections answers for all the Services of one read. Trying each selector on
// each Node would take seconds in a large cluster.
type selections struct {
	hosts      []cleanup.Host
	bySelector map[string]selection
	// byLabel holds positions in hosts, by a label's key and then its value.
	byLabel map[string]map[string][]int
}

func newSelections(hosts []cleanup.Host) *selections {
	return &selections{hosts: hosts, bySelector: map[string]selection{}, byLabel: map[string]map[string][]int{}}
}

func (s *selections) of(selector labels.Selector) selection {
	chosen, known := s.bySelector[selector.String()]
	if known {
		return chosen
	}
	chosen.has = map[string]bool{}
	for _, host := range s.candidates(selector) {
		if id := host.Machine.ID; isWanted(host, selector) && !chosen.has[id] {
			chosen.ids, chosen.has[id] = append(chosen.ids, id), true
		}
	}
	s.bySelector[selector.String()] = chosen
	return chosen
}

// candidates narrows the hosts down by a label whose values the selector names.
func (s *selections) candidates(selector labels.Selector) []cleanup.Host {
	requirements, _ := selector.Requirements()
	i := slices.IndexFunc(requirements, namesValues)
	if i < 0 {
		return s.hosts
	}
	var positions []int
	for value := range requirements[i].Values() {
		positions = append(positions, s.withLabel(requirements[i].Key())[value]...)
	}
	slices.Sort(positions)
	hosts := make([]cleanup.Host, len(positions))
	for i, position := range positions {
		hosts[i] = s.hosts[position]
	}
	return hosts
}

func namesValues(r labels.Requirement) bool {
	return slices.Contains([]operator.Operator{operator.Equals, operator.DoubleEquals, operator.In}, r.Operator())
}

func (s *selections) withLabel(key string) map[string][]int {
	if s.byLabel[key] != nil {
		return s.byLabel[key]
	}
	byValue := map[string][]int{}
	for i, host := range s.hosts {
		if value, set := host.Node.Labels.Lookup(key); set {
			byValue[value] = append(byValue[value], i)
		}
	}
	s.byLabel[key] = byValue
	return byValue
}

// isWanted applies the CCM's two exclusions: the node selector, and a provider
// ID that is missing or another provider's.
func isWanted(host cleanup.Host, selector labels.Selector) bool {
	if host.Node.ProviderID == "" {
		// A dead CCM never sets the provider ID, nor the labels that a selector may name.
		return host.Node.Uninitialized && selector.Empty()
	}
	id, ok := hetznerclient.Naming.Parse(host.Node.ProviderID)
	return ok && id == host.Machine.ID && selector.Matches(host.Node.Labels)
}
