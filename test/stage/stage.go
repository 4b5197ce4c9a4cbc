// Package stage sets real programs around tidyscale for end-to-end tests:
// kube-apiserver and etcd, the built binary, cluster-autoscaler and the cloud
// controller managers (CCMs), with stand-ins for what needs a real machine.
// Everything binds to loopback, and is stopped when its test ends.
//
// kube-apiserver and etcd come from PATH. The variables TIDYSCALE,
// TIDYSCALE_PREVIOUS, CLUSTER_AUTOSCALER, HCLOUD_CCM, LINODE_CCM and OPENSTACK_CCM
// hold the absolute paths of the other programs.
package stage

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Patience is how long anything may take. It is generous, because only a
// failing test waits it out.
const Patience = 3 * time.Minute

const pollPeriod = 100 * time.Millisecond

// Main runs a package's tests, building tidyscale first unless TIDYSCALE is set.
func Main(m *testing.M) int {
	defer stopSpares()
	if os.Getenv(tidyscaleVariable) != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "tidyscale")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(filepath.Join(dir, "tidyscale"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building tidyscale:", err)
		return 1
	}
	return m.Run()
}

func build(path string) error {
	output, err := exec.Command("go", "build", "-tags=grpcnotrace", "-o", path, "github.com/tidyscale/tidyscale/cmd/tidyscale").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return os.Setenv(tidyscaleVariable, path)
}

// Await polls until check returns nil, and fails with its last error.
func Await(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(pollPeriod) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
	}
}

// Tool returns the path of a program that the test can't do without.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	must(t, err)
	return path
}

// Need returns the path of a program from a variable, or skips the test.
func Need(t testing.TB, variable, program string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Skipf("set %s to the path of a %s binary to run this test", variable, program)
	}
	return Tool(t, path)
}

// File saves content where it lasts as long as the test.
func File(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
