package openstack_test

import (
	"cmp"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	settings "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim/network"
	"github.com/tidyscale/tidyscale/internal/secret"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/pki"
)

func byPassword(baseURL string) *settings.Auth {
	return &settings.Auth{
		URL: baseURL + openstacksim.AuthPath, Username: openstacksim.UserName, Password: secret.Literal(openstacksim.Password), ProjectName: openstacksim.ProjectName,
	}
}

// envOn uses the account's own transport if wire is nil.
func envOn(wire *sim.Wire) cloudprovider.Env {
	return cloudprovider.Env{Getenv: func(string) string { return "" }, Transport: func(base http.RoundTripper) http.RoundTripper {
		if wire == nil {
			return base
		}
		return wire
	}}
}

func openOn(t *testing.T, s *settings.Settings, wire *sim.Wire) *cloudprovider.Account {
	t.Helper()
	opened, err := s.Open(envOn(wire))
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

func TestPrivateCAsAndClientCertificates(t *testing.T) {
	authority := pki.NewAuthority(t)
	own, client := authority.Issue(t), authority.Issue(t)
	pair, err := tls.LoadX509KeyPair(own.Cert, own.Key)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(openstacksim.New(0))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: own.ClientConfig(t).RootCAs}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	list := func(s settings.Settings) error {
		s.Auth = byPassword(server.URL)
		_, err := openOn(t, &s, nil).Cloud.Machines.List(t.Context())
		return err
	}

	for _, s := range []settings.Settings{{CAFile: authority.File}, {Insecure: true}} {
		if list(s) == nil {
			t.Errorf("%+v: let in with no certificate", s)
		}
		s.CertFile, s.KeyFile = client.Cert, client.Key
		if list(s) != nil {
			t.Errorf("%+v: %v", s, list(s))
		}
	}
	if err := list(settings.Settings{CAFile: pki.NewAuthority(t).File}); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "private CA") {
		t.Errorf("with another CA: got %v", err)
	}
	for want, s := range map[string]settings.Settings{"no PEM certificate": {CAFile: client.Key}, "client certificate": {CertFile: client.Cert, KeyFile: own.Key}} {
		s.Auth = byPassword(server.URL)
		if _, err := s.Open(envOn(nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheCloudConfigNamesTheRouterAndIsReadAgainAtEachSignIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		simulator, path := openstacksim.New(0), filepath.Join(t.TempDir(), "cloud-config")
		write := func(baseURL, password string) {
			simulator.SetPassword(password)
			text := "[Route]\nrouter-id=" + network.RouterID + "\n[Global]\nusername=demo\ntenant-name=demo\nauth-url=" + baseURL + openstacksim.AuthPath + "\npassword=" + password
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		write(sim.URL, "first")
		router := openOn(t, &settings.Settings{CloudConfig: path}, sim.NewTestWire(t, simulator)).Cloud.Router
		for _, password := range []string{"first", "second"} {
			write(sim.URL, password)
			if tables, err := router.Tables(t.Context()); err != nil || tables[0].ID != network.RouterID {
				t.Errorf("%s password: got %v, %v", password, tables, err)
			}
		}
		write("http://127.0.0.1:2", "another cloud's")
		if _, err := router.Tables(t.Context()); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "restart") {
			t.Errorf("with another cloud's password: got %v", err)
		}
	})
}

func TestDoctor(t *testing.T) {
	refuseOctavia := func(r *http.Request) sim.Mishap {
		if strings.Contains(r.URL.Path, "/lbaas/") {
			return sim.Mishap{Status: http.StatusForbidden}
		}
		return sim.Mishap{}
	}
	reset := func(*http.Request) sim.Mishap { return sim.Mishap{Reset: true} }
	for name, tc := range map[string]struct {
		settings settings.Settings
		catalog  openstacksim.Catalog
		meddle   func(*http.Request) sim.Mishap
		url      string
		ovn      bool
		want     []string
	}{
		"all is well":            {},
		"no Octavia":             {catalog: openstacksim.Catalog{Omit: []string{"load-balancer"}}},
		"no role for Octavia":    {meddle: refuseOctavia, want: []string{"load balancers failure"}},
		"Octavia ignored":        {meddle: refuseOctavia, settings: settings.Settings{LoadBalancers: settings.LoadBalancers{Ignore: true}}},
		"only a reader":          {catalog: openstacksim.Catalog{Roles: []string{"reader"}}, want: []string{"roles warning"}},
		"an administrator":       {catalog: openstacksim.Catalog{Roles: []string{"admin", "member"}}, want: []string{"roles warning"}},
		"no router is set":       {settings: settings.Settings{Routers: []string{}}, want: []string{"router warning"}},
		"an unknown router":      {settings: settings.Settings{Routers: []string{"other"}}, want: []string{"router failure"}},
		"Neutron with OVN":       {ovn: true},
		"a full router with OVN": {ovn: true, settings: settings.Settings{MaxRoutes: 1}, want: []string{"router warning"}},
		"a full router":          {settings: settings.Settings{MaxRoutes: 1}, want: []string{"router warning"}},
		"no verification":        {settings: settings.Settings{Insecure: true}, want: []string{"TLS warning"}},
		"plain HTTP":             {url: "http://keystone.invalid", want: []string{"TLS warning"}},
		"plain HTTP, refused":    {url: "HTTP://keystone.invalid:5000", meddle: reset, want: []string{"credentials failure", "TLS warning"}},
		"plain HTTP at home":     {url: "http://localhost:1"},
		"HTTPS":                  {url: "https://keystone.invalid"},
		"a wrong region":         {settings: settings.Settings{Region: "East"}, want: []string{"servers failure", "router failure", "load balancers failure"}},
		"Keystone is down":       {meddle: reset, want: []string{"credentials failure"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			simulator := openstacksim.New(0)
			simulator.SetCatalog(tc.catalog)
			if tc.ovn {
				simulator.Network().DropAtomicRoutes()
			}
			simulator.Network().AddRoute(sim.Route{Destination: netip.MustParsePrefix("10.100.0.0/24"), Gateway: netip.MustParseAddr("10.0.0.9")})
			wire := sim.NewTestWire(t, simulator)
			wire.Meddle(tc.meddle)
			tc.settings.Auth = byPassword(cmp.Or(tc.url, sim.URL))
			if tc.settings.Routers == nil {
				tc.settings.Routers = []string{network.RouterID}
			}
			var got []string
			for _, f := range openOn(t, &tc.settings, wire).Check(t.Context()) {
				if f.Severity != cloudprovider.OK && f.Fix != "" {
					got = append(got, strings.TrimPrefix(f.Check, "openstack ")+" "+string(f.Severity))
				}
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("%s: got %q, want %q", name, got, tc.want)
			}
		})
	}
}
