package stage

import (
	"maps"
	"slices"
	"testing"

	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
)

// NeedHetznerCCM returns the path of Hetzner's cloud controller manager, or skips the test.
func NeedHetznerCCM(t testing.TB) string {
	t.Helper()
	return Need(t, "HCLOUD_CCM", "hcloud-cloud-controller-manager")
}

// RunHetznerCCM starts it against a simulated project, as its Helm chart does
// with networking on. Later flags win.
func (c *Cluster) RunHetznerCCM(t testing.TB, cloud *Cloud, env map[string]string, flags ...string) *Process {
	t.Helper()
	all := map[string]string{
		"HCLOUD_TOKEN":                   hetznersim.Token,
		"HCLOUD_NETWORK":                 hetznersim.Network,
		"HCLOUD_LOAD_BALANCERS_LOCATION": "fsn1",
	}
	maps.Copy(all, env)
	// These keep it on loopback, so no test can change them. By default it asks
	// the metadata address about its network, and serves metrics on every interface.
	maps.Copy(all, map[string]string{
		"HCLOUD_ENDPOINT":                       cloud.URL,
		"HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK": "true",
		"HCLOUD_METRICS_ENABLED":                "false",
		"ROBOT_ENABLED":                         "false",
	})
	return c.RunCCM(t, NeedHetznerCCM(t), all, slices.Concat([]string{
		"--cloud-provider=hcloud",
		"--allow-untagged-cloud",
		"--allocate-node-cidrs=true",
		"--cluster-cidr=" + PodCIDR,
		"--feature-gates=CloudControllerManagerWatchBasedRoutesReconciliation=true",
	}, flags)...)
}
