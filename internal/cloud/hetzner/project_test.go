package hetzner_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tidyscale/tidyscale/internal/cloud/hetzner"
	"github.com/tidyscale/tidyscale/internal/sim"
	simulated "github.com/tidyscale/tidyscale/internal/sim/hetzner"
)

// project is a client and the simulated project that it talks to.
type project struct {
	*testing.T
	cloud  *simulated.Cloud
	wire   *sim.Wire
	client *hetzner.Client
}

func newProject(t *testing.T, servers int) *project {
	cloud := simulated.New(0)
	for range servers {
		cloud.AddServer(simulated.Spec{Group: "pool"})
	}
	wire := sim.NewTestWire(t, cloud)
	return &project{T: t, cloud: cloud, wire: wire, client: connect(wire)}
}

func connect(transport http.RoundTripper) *hetzner.Client {
	return hetzner.New(hetzner.Config{
		Endpoint: sim.URL, Transport: transport, Token: func() (string, error) { return simulated.Token, nil },
		Reserve: 0.2, Refresh: time.Minute, Poll: 5 * time.Second,
	})
}

func everything(hetzner.Server) bool { return true }

func (p *project) all() []hetzner.Server {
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
	id, _ := hetzner.ParseID(s.ID)
	return id
}
