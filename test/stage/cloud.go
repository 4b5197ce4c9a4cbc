package stage

import (
	"fmt"
	"maps"
	"net/http/httptest"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// Cloud is a simulated cloud on a loopback port.
type Cloud struct {
	sim.World
	Wire *sim.Wire
	URL  string
	// Account is the cloud's section of the configuration, for a test to amend.
	Account cloudprovider.Settings
	// Env holds the secrets that Account refers to.
	Env map[string]string
}

// NewCloud serves a world.
func NewCloud(t testing.TB, world sim.World) *Cloud {
	c := &Cloud{World: world, Wire: sim.NewTestWire(t, world)}
	server := httptest.NewServer(c.Wire)
	t.Cleanup(server.Close)
	c.URL = server.URL
	c.Account, c.Env = world.Settings(server.URL)
	return c
}

// Configure writes a configuration file with the clouds' sections and further
// top-level keys, and returns its path and the variables that it needs.
func Configure(t testing.TB, keys map[string]any, clouds ...*Cloud) (path string, env map[string]string) {
	t.Helper()
	config, env := map[string]any{"version": 1}, map[string]string{}
	maps.Copy(config, keys)
	for _, c := range clouds {
		config[c.Section()] = c.Account
		maps.Copy(env, c.Env)
	}
	text, err := yaml.Marshal(config)
	must(t, err)
	return File(t, "tidyscale.yaml", text), env
}

// Members returns the servers of a group of the layout, oldest first.
func (c *Cloud) Members(group string) []sim.Server {
	var members []sim.Server
	for _, server := range c.Servers() {
		if server.Group == group {
			members = append(members, server)
		}
	}
	return members
}

// HasSize checks that a group has exactly that many servers, all running.
func (c *Cloud) HasSize(group string, size int) error {
	members := c.Members(group)
	for _, server := range members {
		if !server.Running {
			return fmt.Errorf("%s is not running", server.Name)
		}
	}
	if len(members) != size {
		return fmt.Errorf("group %s has %d servers, want %d", group, len(members), size)
	}
	return nil
}

// AwaitSize waits for [Cloud.HasSize], and returns the servers.
func (c *Cloud) AwaitSize(t testing.TB, group string, size int) []sim.Server {
	t.Helper()
	Await(t, func() error { return c.HasSize(group, size) })
	return c.Members(group)
}
