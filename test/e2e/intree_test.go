//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/test/stage"
)

func cloudConfigFlag(t *testing.T, format string, args ...any) string {
	return "--cloud-config=" + stage.File(t, "cloud-config", fmt.Appendf(nil, format, args...))
}

// serveAtSimulator first asks `config migrate`, which makes no request, where
// the settings lead: an endpoint that was not understood means the real cloud.
func (s *scene) serveAtSimulator(env map[string]string, flags ...string) *stage.Server {
	s.t.Helper()
	migrate := stage.Tidyscale(s.t, env, append([]string{"config", "migrate"}, flags...)...)
	if migrate.Wait() != 0 || !strings.Contains(migrate.Output(), "endpoint: "+s.URL) {
		s.t.Fatal("the settings don't lead to the simulator")
	}
	return s.serveWith(env, flags...)
}

func TestHetznersBuiltInSettingsWorkUnchanged(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(oneWorker)))
	env := map[string]string{
		"HCLOUD_TOKEN": hetznersim.Token, "HCLOUD_ENDPOINT": s.URL, "HCLOUD_NETWORK": hetznersim.Network, "HCLOUD_IMAGE": hetznersim.Image,
		"HCLOUD_CLOUD_INIT": base64.StdEncoding.EncodeToString([]byte("#cloud-config\n")),
	}
	s.growAndShrink(s.drive(s.serveAtSimulator(env, "--cloud-provider=hetzner", "--nodes=1:6:CX23:FSN1:workers")))
}

func TestMagnumsBuiltInSettingsWorkUnchanged(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["magnum"](layout(oneWorker)))
	file := cloudConfigFlag(t, "[Global]\nauth-url=%s\nuser-id=%s\npassword=%q\ntrust-id=%s\nregion=%s\n[Route]\nrouter-id=%s\n",
		s.URL+openstacksim.AuthPath, openstacksim.TrusteeID, openstacksim.TrusteePassword, openstacksim.TrustID, openstacksim.Region, network.RouterID)
	s.growAndShrink(s.drive(s.serveWith(nil, "--cloud-provider=magnum", "--nodes=1:6:workers", "--cluster-name="+openstacksim.ClusterName, file)))
}

func TestLinodesBuiltInSettingsWorkUnchanged(t *testing.T) {
	t.Parallel()
	s := newScene(t, linodesim.NewWorldWith(layout(oneWorker), linodesim.Options{OneNodePools: true}))
	file := cloudConfigFlag(t, "[global]\nlinode-token=%s\nlke-cluster-id=%d\n", linodesim.Token, linodesim.ClusterID)
	s.growAndShrink(s.drive(s.serveAtSimulator(map[string]string{"LINODE_URL": s.URL}, "--cloud-provider=linode", file)))
}
