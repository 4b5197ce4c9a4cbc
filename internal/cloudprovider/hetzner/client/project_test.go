package hetznerclient_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// project is a client and the simulated project that it talks to.
type project struct {
	*testing.T
	cloud  *hetznersim.Cloud
	wire   *sim.Wire
	client *hetznerclient.Client
}

func newProject(t *testing.T, servers int) *project {
	cloud := hetznersim.New(0)
	for range servers {
		cloud.AddServer(hetznersim.Spec{Group: "pool"})
	}
	wire := sim.NewTestWire(t, cloud)
	return &project{T: t, cloud: cloud, wire: wire, client: connect(wire)}
}

func connect(transport http.RoundTripper) *hetznerclient.Client {
	return hetznerclient.New(hetznerclient.Config{
		Endpoint: sim.URL, Transport: transport, Token: func() (string, error) { return hetznersim.Token, nil },
		Reserve: 0.2, Refresh: time.Minute, Poll: 5 * time.Second,
	})
}

func everything(hetznerclient.Server) bool { return true }

func (p *project) all() []hetznerclient.Server {
	p.Helper()
	servers, err := p.client.Servers.All(p.Context(), everything)
	if err != nil {
		p.Fatal(err)
	}
	return servers
}

func (p *project) wantInStep() {
	p.Helper()
	var got, want []string
	for _, s := range p.all() {
		got = append(got, s.Name)
	}
	for _, s := range p.cloud.Servers() {
		want = append(want, s.Name)
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		p.Fatalf("the inventory differs from the project (-project +inventory):\n%s", diff)
	}
}

// cost returns the number of requests that do makes.
func (p *project) cost(do func()) int {
	before := len(p.wire.Requests())
	do()
	return len(p.wire.Requests()) - before
}

// once has a mishap befall the first request whose URI contains part.
func (p *project) once(part string, mishap sim.Mishap) {
	p.wire.Meddle(func(r *http.Request) (now sim.Mishap) {
		if strings.Contains(r.URL.RequestURI(), part) {
			now, mishap = mishap, sim.Mishap{}
		}
		return now
	})
}

func id(s sim.Server) int64 {
	id, _ := hetznerclient.ParseID(s.ID)
	return id
}
