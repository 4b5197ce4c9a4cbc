//go:build e2e

package e2e

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/stage"
)

func TestAnOperatorsCommandsReadTheClusterWithTheServersRights(t *testing.T) {
	onEachCloud(t, func(t *testing.T, name string) {
		s := newScene(t, worlds[name](layout(sim.Group{Name: workers, Min: 1, Max: 5, Size: 3})))
		command := func(keys map[string]any, status int, want string, args ...string) {
			t.Helper()
			config, env := stage.Configure(t, keys, s.Cloud)
			process := stage.Tidyscale(t, env, append(args, "--config="+config, "--kubeconfig="+s.kubeconfig, "--pod-cidr="+stage.PodCIDR)...)
			if got := process.Wait(); got != status || !strings.Contains(process.Output(), want) {
				t.Errorf("%q exited with %d; want %d and %q in:\n%s", args, got, status, want, process.Output())
			}
		}
		second := s.Servers()[1]
		command(nil, 0, "3 of 3 Nodes run on this account's machines", "doctor")
		command(map[string]any{"guard": map[string]string{"mode": "enforce"}}, 2, "this user may not patch services", "doctor")
		command(nil, 0, second.ID, "resolve", second.Name)

		dead := sim.Route{Destination: netip.MustParsePrefix("10.42.200.0/24"), Gateway: netip.MustParseAddr("10.0.0.99")}
		if s.AddRoute(dead) {
			command(nil, 2, "10.42.200.0/24 via 10.0.0.99", "sweep")
			if !slices.Contains(s.Routes(), dead) {
				t.Error("a sweep without --enforce removed the route")
			}
		}
		command(nil, 0, "Found", "sweep", "--enforce")
		check(t, s.tidy())
	})
}
