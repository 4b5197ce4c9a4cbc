package linode_test

import (
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

const workers = "workers"

func layout(size int) sim.Layout {
	return sim.Layout{Groups: []sim.Group{{Name: workers, Min: 1, Max: 9, Size: size}}}
}

// fixture is a cluster with one group, and that group's driver.
type fixture struct {
	*testing.T
	world  *linodesim.World
	wire   *sim.Wire
	source nodegroups.Source
	driver nodegroups.Driver
}

func run(t *testing.T, size int, options linodesim.Options, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		world := linodesim.NewWorldWith(layout(size), options)
		f := &fixture{T: t, world: world, wire: sim.NewTestWire(t, world)}
		f.restart()
		test(f)
	})
}

func (f *fixture) restart(edits ...func(*linode.Settings)) {
	f.Helper()
	opened, err := f.world.Connect(f.wire, edits...)
	f.must(err)
	f.source = opened.Source
	for _, spec := range f.specs() {
		if spec.ID == f.world.GroupID(workers) {
			f.driver = spec.Driver
		}
	}
}

func (f *fixture) specs() []nodegroups.Spec {
	f.Helper()
	specs, err := f.source.Groups(f.Context())
	f.must(err)
	return specs
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) observe() nodegroups.Observation {
	f.Helper()
	observation, err := f.driver.Observe(f.Context())
	f.must(err)
	return observation
}

func (f *fixture) remove(from int, victims ...nodegroups.Member) error {
	return f.driver.Apply(f.Context(), nodegroups.Change{From: from, Size: from - len(victims), Delete: victims})
}

func (f *fixture) grow(from int, names ...string) error {
	return f.driver.Apply(f.Context(), nodegroups.Change{From: from, Size: from + len(names), Create: names})
}

// fails checks the class of an error, or of every part of a Partial.
func (f *fixture) fails(err error, class fault.Class) {
	f.Helper()
	parts, ok := err.(nodegroups.Partial) //nolint:errorlint // Drivers don't wrap it.
	if !ok {
		parts = nodegroups.Partial{"": err}
	}
	for _, part := range parts {
		if !fault.Is(part, class) {
			f.Errorf("got %v (%s), want %s", part, fault.ClassOf(part), class)
		}
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func states(observation nodegroups.Observation) []nodegroups.State {
	var all []nodegroups.State
	for _, member := range observation.Members {
		all = append(all, member.State)
	}
	return all
}

func ids(servers []sim.Server) []string {
	var all []string
	for _, server := range servers {
		all = append(all, server.ID)
	}
	return all
}
