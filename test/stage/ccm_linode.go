package stage

import (
	"testing"

	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
)

// NeedLinodeCCM returns the path of Linode's CCM, or skips the test.
func NeedLinodeCCM(t testing.TB) string {
	t.Helper()
	return Need(t, "LINODE_CCM", "linode-cloud-controller-manager")
}

// RunLinodeCCM starts the real CCM against the simulator at url.
func (c *Cluster) RunLinodeCCM(t testing.TB, url string, reach linodesim.Reach, flags ...string) *Process {
	t.Helper()
	env := map[string]string{
		// Without these two it would call the real API, with a pod's own token.
		"LINODE_URL":            url + "/v4",
		"LINODE_API_TOKEN_FILE": File(t, "token", []byte(linodesim.Token)),
		"LINODE_REGION":         linodesim.Region,
		// A real boot outlasts the default of 15 s, and a simulated one doesn't.
		"LINODE_INSTANCE_CACHE_TTL": "1",
	}
	own := []string{"--configure-cloud-routes=false"}
	if reach == linodesim.ByVPC {
		own = append(own, "--vpc-names="+linodesim.VPCName)
	}
	if reach == linodesim.ByIPv6 {
		own = append(own, "--enable-ipv6-for-nodebalancer-backends")
	}
	return c.RunCCM(t, NeedLinodeCCM(t), env, append(own, flags...)...)
}
