package stage

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// healthChecks are what each cloud's controller manager sets up by default, by the
// cloud's key in the configuration. All three only open a connection to the node port.
var healthChecks = map[string]string{
	"hetzner":   "check inter 15s fall 3",
	"linode":    "check inter 5s fall 2 observe layer4",
	"openstack": "",
}

// NeedHAProxy returns its path, or skips the test.
func NeedHAProxy(t testing.TB) string {
	t.Helper()
	const debians = "/usr/sbin/haproxy"
	if _, err := os.Stat(debians); err != nil {
		t.Skip("HAProxy is not at " + debians + "; install Debian's package haproxy")
	}
	return debians
}

// haproxy carries the traffic of a simulated load balancer. Like Octavia's, it
// lets the open connections of a backend finish when that is removed.
type haproxy struct {
	// front and admin are its sockets.
	front, admin string
}

// runHAProxy starts with every backend out. addresses holds them by name.
func runHAProxy(t testing.TB, cloud string, addresses map[string]string) haproxy {
	// The path of a test's own directory is too long for a socket.
	dir, err := os.MkdirTemp("", "haproxy")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	h := haproxy{front: filepath.Join(dir, "front"), admin: filepath.Join(dir, "admin")}
	var config strings.Builder
	fmt.Fprintf(&config, `global
  maxconn 1000
  stats socket %s level admin
listen web
  bind %s
  mode tcp
  retries 0
  timeout connect 5s
  timeout client 30s
  timeout server 30s
`, h.admin, h.front)
	for name, address := range addresses {
		fmt.Fprintf(&config, "  server %s %s disabled %s\n", name, address, healthChecks[cloud])
	}
	Run(t, nil, NeedHAProxy(t), "-db", "-f", File(t, "haproxy.cfg", []byte(config.String())))
	Await(t, func() error { return h.command("show version") })
	return h
}

func (h haproxy) setBackend(name string, in bool) error {
	state := "maint"
	if in {
		state = "ready"
	}
	return h.command("set server web/" + name + " state " + state)
}

func (h haproxy) command(line string) error {
	conn, err := net.Dial("unix", h.admin)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintln(conn, line); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

func (h haproxy) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", h.front)
}
