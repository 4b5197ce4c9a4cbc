package stage

import "testing"

// NeedOpenStackCCM returns the path of OCCM, or skips the test.
func NeedOpenStackCCM(t testing.TB) string {
	t.Helper()
	return Need(t, "OPENSTACK_CCM", "openstack-cloud-controller-manager")
}

// RunOpenStackCCM starts OCCM with routes on. The auth URL in cloudConfig must
// be on loopback, and so must all of that cloud's catalog. Later flags win.
func (c *Cluster) RunOpenStackCCM(t testing.TB, cloudConfig string, flags ...string) *Process {
	t.Helper()
	// By default it would also ask the metadata address.
	cloudConfig += "\n[Metadata]\nsearch-order=configDrive\n"
	return c.RunCCM(t, NeedOpenStackCCM(t), nil, append([]string{
		"--cloud-provider=openstack",
		"--cloud-config=" + File(t, "cloud-config", []byte(cloudConfig)),
		"--bind-address=127.0.0.1",
		"--webhook-bind-address=127.0.0.1",
		"--use-service-account-credentials=false",
		"--allocate-node-cidrs=true",
		"--configure-cloud-routes=true",
		"--cluster-cidr=" + PodCIDR,
	}, flags...)...)
}
