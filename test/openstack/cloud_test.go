package openstack_test

import (
	"cmp"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/containerinfra/v1/clusters"
	magnumgroups "github.com/gophercloud/gophercloud/v2/openstack/containerinfra/v1/nodegroups"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
)

// Both back ends have this cluster and these groups.
const (
	cluster       = "lab"
	defaultWorker = "default-worker"
	extra         = "extra"
)

// testCloud is the back end as its owner sees it, apart from tidyscale.
type testCloud struct {
	// Client is signed in as the cluster's creator.
	Client *openstackclient.Client
	// Sim is nil on the lab.
	Sim *openstacksim.Cloud

	transport         http.RoundTripper
	authURL, password string
	// trust is the cloud-config that Magnum gives the cluster's nodes.
	trust string
}

func (c *testCloud) connect(t *testing.T) { c.Client = c.signIn(t, openstacksim.UserName) }

// signIn signs a user in to the project of the same name.
func (c *testCloud) signIn(t *testing.T, user string) *openstackclient.Client {
	return must(openstackclient.New(openstackclient.Config{
		AuthURL: c.authURL, Transport: c.transport,
		Credentials: func() (openstackclient.Credentials, error) {
			return openstackclient.Credentials{User: openstackclient.Ref{Name: user}, Password: c.password, Project: openstackclient.Ref{Name: user}}, nil
		},
	}))(t)
}

// Settings signs in with the cluster's trust, and has no groups.
func (c *testCloud) Settings(t *testing.T) *settings.Settings {
	return &settings.Settings{CloudConfig: writeFile(t, c.trust)}
}

// Env connects an account to the back end.
func (c *testCloud) Env() cloudprovider.Env {
	return cloudprovider.Env{
		Getenv: func(string) string { return "" }, Log: slog.New(slog.DiscardHandler),
		Transport: func(http.RoundTripper) http.RoundTripper { return c.transport },
	}
}

// server is an entry of Nova's list, which is the truth in every scenario.
type server struct{ ID, Name string }

func (s server) index() int {
	index, _ := strconv.Atoi(s.Name[strings.LastIndex(s.Name, "-")+1:])
	return index
}

// servers lists the project's servers whose names begin with prefix, by index.
func (c *testCloud) servers(t *testing.T, prefix string) []server {
	t.Helper()
	all := must(openstackclient.List[server](t.Context(), must(c.Client.Compute(t.Context()))(t), nil, "servers"))(t)
	all = slices.DeleteFunc(all, func(s server) bool { return !strings.HasPrefix(s.Name, prefix) })
	slices.SortFunc(all, func(a, b server) int { return cmp.Or(a.index()-b.index(), strings.Compare(a.Name, b.Name)) })
	return all
}

// destroy deletes a server in Nova, behind Heat's back.
func (c *testCloud) destroy(t *testing.T, s server) {
	t.Helper()
	check(t, servers.Delete(t.Context(), must(c.Client.Compute(t.Context()))(t), s.ID).Err)
	eventually(t, s.Name+" is gone", func() bool { return len(c.servers(t, s.Name)) == 0 })
}

func (c *testCloud) nodeGroup(t *testing.T, name string) *magnumgroups.NodeGroup {
	t.Helper()
	magnum := must(c.Client.Magnum(t.Context()))(t)
	magnum.Microversion = "1.10"
	return must(magnumgroups.Get(t.Context(), magnum, cluster, name).Extract())(t)
}

// resize is what `openstack coe cluster resize` does.
func (c *testCloud) resize(t *testing.T, group string, count int, remove ...string) {
	t.Helper()
	magnum := must(c.Client.Magnum(t.Context()))(t)
	magnum.Microversion = "1.10"
	check(t, clusters.Resize(t.Context(), magnum, cluster, clusters.ResizeOpts{NodeGroup: group, NodeCount: &count, NodesToRemove: remove}).Err)
}

// updateStack is what `openstack stack update --existing` does.
func (c *testCloud) updateStack(t *testing.T, g *group) {
	t.Helper()
	heat := must(c.Client.Heat(t.Context()))(t)
	_, err := heat.Patch(t.Context(), openstackclient.URL(heat, "stacks", g.stackName, g.stackID), struct{}{}, nil, nil) //nolint:bodyclose // The SDK closes it.
	check(t, err)
}

type stack struct {
	Name       string `json:"stack_name"`
	ID         string
	Status     string `json:"stack_status"`
	Reason     string `json:"stack_status_reason"`
	Updated    string `json:"updated_time"`
	Parameters map[string]string
}

// stack reads a stack without its outputs, which are slow.
func (c *testCloud) stack(t *testing.T, nameOrID string) stack {
	t.Helper()
	heat := must(c.Client.Heat(t.Context()))(t)
	for _, s := range must(openstackclient.List[stack](t.Context(), heat, nil, "stacks"))(t) {
		if s.Name == nameOrID || s.ID == nameOrID {
			var reply struct{ Stack stack }
			_, err := heat.Get(t.Context(), openstackclient.URL(heat, "stacks", s.Name, s.ID)+"?resolve_outputs=false", &reply, nil) //nolint:bodyclose // The SDK closes it.
			check(t, err)
			return reply.Stack
		}
	}
	t.Fatalf("there is no stack %s", nameOrID)
	return stack{}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	await(t, what, 2*time.Second, holds)
}

// soon is for a moment that the next step must not miss.
func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	await(t, what, 50*time.Millisecond, holds)
}

// await waits for long enough that a busy machine fails no scenario.
func await(t *testing.T, what string, every time.Duration, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(12 * time.Minute); !holds(); time.Sleep(every) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "cloud-config")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps a result, as in must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
