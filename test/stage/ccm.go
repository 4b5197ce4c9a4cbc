package stage

import (
	"slices"
	"testing"
)

// RunCCM starts a real cloud controller manager that listens on no port and
// looks for deleted machines every second. Later flags win.
//
// The caller's env must point the CCM at a loopback endpoint, and turn off
// whatever else that CCM would call or listen on by default.
func (c *Cluster) RunCCM(t testing.TB, path string, env map[string]string, flags ...string) *Process {
	t.Helper()
	return Run(t, env, path, slices.Concat([]string{
		"--kubeconfig=" + c.Kubeconfig,
		"--secure-port=0",
		"--webhook-secure-port=0",
		"--leader-elect=false",
		"--node-monitor-period=1s",
		"--v=2",
	}, flags)...)
}
