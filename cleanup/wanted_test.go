package cleanup_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/tidyscale/tidyscale/cleanup"
)

func TestAPoolThatLacksThousandsListsFewAndCountsTheRest(t *testing.T) {
	var all []cleanup.Backend
	for i := range 10_000 {
		all = append(all, cleanup.Backend{Pool: "80", MachineID: strconv.Itoa(i)})
	}
	b := cleanup.Balancer{Backends: all[9999:]}
	b.Want(all)
	if len(b.Wanted) != 151 || !maps.Equal(b.Omitted, map[string]int{"80": 9849}) {
		t.Errorf("%d are listed, and omitted are %v", len(b.Wanted), b.Omitted)
	}
	if !slices.ContainsFunc(b.Wanted, func(w cleanup.Backend) bool { return w.MachineID == "9999" }) {
		t.Error("the backend that is there is not wanted")
	}
}
