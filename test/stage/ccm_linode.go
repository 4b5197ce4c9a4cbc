package stage

import (
	"testing"

	"github.com/tidyscale/tidyscale/internal/sim/linode"
)

// NeedLinodeCCM returns the path of Linode's CCM, or skips the test.
func NeedLinodeCCM(t testing.TB) string {
	t.Helper()
	return Need(t, "LINODE_CCM", "linode-cloud-controller-manager")
}

// RunLinodeCCM starts the real CCM against the simulator at url.
func (c *Cluster) RunLinodeCCM(t testing.TB, url string, reach linode.Reach, flags ...string) *Process {
	t.Helper()
	env := map[string]string{
		// Without these two it would call the real API, with a pod's own token.
		"LINODE_URL":            url + "/v4",
		"LINODE_API_TOKEN_FILE": File(t, "token", []byte(linode.Token)),
		"LINODE_REGION":         linode.Region,
		// A real boot outlasts the default of 15 s, and a simulated one doesn't.
		"LINODE_INSTANCE_CACHE_TTL": "1",
	}
	own := []string{"--configure-cloud-routes=false"}
	if reach == linode.ByVPC {
		own = append(own, "--vpc-names="+linode.VPCName)
	}
	if reach == linode.ByIPv6 {
		own = append(own, "--enable-ipv6-for-nodebalancer-backends")
	}
	return c.RunCCM(t, NeedLinodeCCM(t), env, append(own, flags...)...)
}
