//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/tidyscale/tidyscale/internal/sim/hetzner"
	"github.com/tidyscale/tidyscale/internal/sim/linode"
	"github.com/tidyscale/tidyscale/internal/sim/openstack"
	"github.com/tidyscale/tidyscale/internal/sim/openstack/network"
	"github.com/tidyscale/tidyscale/test/stage"
)

func cloudConfigFlag(t *testing.T, format string, args ...any) string {
	return "--cloud-config=" + stage.File(t, "cloud-config", fmt.Appendf(nil, format, args...))
}

// migrate makes no request.
func migrate(t *testing.T, env map[string]string, flags ...string) string {
	t.Helper()
	// The shell keeps the notes on standard error out of the file.
	command := stage.Run(t, env, stage.Tool(t, "sh"), append([]string{"-c", `"$@" 2>/dev/null`, "sh", stage.Binary(t), "config", "migrate"}, flags...)...)
	if code := command.Wait(); code != 0 {
		t.Fatalf("config migrate: exit code %d", code)
	}
	return command.Output()
}

func TestHetznersBuiltInSettingsWorkUnchanged(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(oneWorker)))
	env := map[string]string{
		"HCLOUD_TOKEN": hetzner.Token, "HCLOUD_ENDPOINT": s.URL, "HCLOUD_NETWORK": hetzner.Network, "HCLOUD_IMAGE": hetzner.Image,
		"HCLOUD_CLOUD_INIT": base64.StdEncoding.EncodeToString([]byte("#cloud-config\n")),
	}
	flags := []string{"--cloud-provider=hetzner", "--nodes=1:6:CX23:FSN1:workers"}
	if config := migrate(t, env, flags...); !strings.Contains(config, "endpoint: "+s.URL) {
		t.Fatalf("these settings would lead to the real cloud:\n%s", config)
	}
	s.growAndShrink(s.drive(s.serveWith(env, flags...)))
}

func TestMagnumsBuiltInSettingsWorkUnchanged(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["magnum"](layout(oneWorker)))
	file := cloudConfigFlag(t, "[Global]\nauth-url=%s\nuser-id=%s\npassword=%q\ntrust-id=%s\nregion=%s\n[Route]\nrouter-id=%s\n",
		s.URL+openstack.AuthPath, openstack.TrusteeID, openstack.TrusteePassword, openstack.TrustID, openstack.Region, network.RouterID)
	s.growAndShrink(s.drive(s.serveWith(nil, "--cloud-provider=magnum", "--nodes=1:6:workers", "--cluster-name="+openstack.ClusterName, file)))
}

// That provider has no setting for the endpoint, so serving from its flags
// would call the real cloud. Their translation is served instead.
func TestLinodesBuiltInSettingsWorkOnceMigrated(t *testing.T) {
	t.Parallel()
	s := newScene(t, linode.NewWorldWith(layout(oneWorker), linode.Options{OneNodePools: true}))
	config := migrate(t, nil, "--cloud-provider=linode", cloudConfigFlag(t, "[global]\nlinode-token=%s\nlke-cluster-id=%d\n", linode.Token, linode.ClusterID))
	before, after, ok := strings.Cut(config, "\nlinode:\n")
	if !ok {
		t.Fatalf("no section in:\n%s", config)
	}
	file := stage.File(t, "tidyscale.yaml", fmt.Appendf(nil, "%s\nlinode:\n  endpoint: %s/v4\n%s", before, s.URL, after))
	s.growAndShrink(s.drive(s.serveWith(s.Env, "--config="+file)))
}
