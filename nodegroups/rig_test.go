package nodegroups_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

var layout = sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 8, Size: 3}, {Name: "b", Max: 8, Size: 2}}}

// One cloud takes names and the other a count.
func named() sim.World   { return hetznersim.NewWorld(layout) }
func counted() sim.World { return openstacksim.NewWorld(layout) }

func on(t *testing.T, world func() sim.World, options rig.Options, test func(*testing.T, *rig.Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options.World = world()
		test(t, rig.New(t, options))
	})
}

func onBoth(t *testing.T, options rig.Options, test func(*testing.T, *rig.Rig)) {
	t.Helper()
	t.Run("named", func(t *testing.T) { on(t, named, options, test) })
	t.Run("counted", func(t *testing.T) { on(t, counted, options, test) })
}

func ask(t *testing.T, r *rig.Rig, group string, refs ...nodegroups.NodeRef) error {
	return r.Groups.Delete(t.Context(), r.ID(group), refs)
}

func expectError(t *testing.T, err, kind error, cause string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v; want %q because of %q", err, kind, cause)
	}
}

func expectSize(t *testing.T, r *rig.Rig, group string, want int) {
	t.Helper()
	if target, servers := r.Target(group), len(r.Servers(group)); target != want || servers != want {
		t.Errorf("group %s has a target of %d and %d machines; want %d", group, target, servers, want)
	}
}

func exists(r *rig.Rig, s sim.Server) bool {
	return slices.ContainsFunc(r.World.Servers(), func(other sim.Server) bool { return other.ID == s.ID })
}

func balanced(r *rig.Rig, s sim.Server) bool {
	return slices.ContainsFunc(r.World.Backends(), func(b sim.Backend) bool { return b.Reaches(s) })
}

func isWrite(method, path string) bool {
	return method != http.MethodGet && !strings.HasSuffix(path, "/auth/tokens")
}

func expectNoWrite(t *testing.T, r *rig.Rig) {
	t.Helper()
	for _, request := range r.Wire.Requests() {
		if isWrite(request.Method, request.Path) {
			t.Errorf("%s %s was sent", request.Method, request.Path)
		}
	}
}

// sourceFunc is a Source.
type sourceFunc func(context.Context) ([]nodegroups.Spec, error)

func (f sourceFunc) Groups(ctx context.Context) ([]nodegroups.Spec, error) { return f(ctx) }

// editing changes the groups that an account lists.
func editing(edit func([]nodegroups.Spec) ([]nodegroups.Spec, error)) func(*cloudprovider.Account) {
	return func(a *cloudprovider.Account) {
		source := a.Source
		a.Source = sourceFunc(func(ctx context.Context) ([]nodegroups.Spec, error) {
			specs, err := source.Groups(ctx)
			if err != nil {
				return specs, err
			}
			return edit(slices.Clone(specs))
		})
	}
}
