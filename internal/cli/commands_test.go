package cli

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/daemon/admin"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func TestABadCommandLineNamesItsCause(t *testing.T) {
	s := newShell(t)
	section, wire := s.section(hetznersim.NewWorld(twoWorkers))
	file, state := s.configure(config.Shared{}, section), "--state-dir="+t.TempDir()
	serve := func(flags ...string) []string { return slices.Concat([]string{"serve"}, anyPorts, flags) }
	for want, args := range map[string][]string{
		"give --config FILE, or --cloud-provider": serve(),
		"not both":                               serve(file, "--nodes=1:2:a"),
		"replaces: hetzner, magnum, linode":      serve("--cloud-provider=externalgrpc"),
		"give --kubeconfig FILE, or --state-dir": serve(file),
		"kubeconfig /no/such/file":               serve(file, "--kubeconfig=/no/such/file"),
		"or else --insecure-plaintext":           serve(file, state, "--listen=:0"),
		"missing [tls-client-ca tls-key]":        serve(file, state, "--tls-cert=a"),
		"--metrics-listen: ":                     serve(file, state, "--metrics-listen=8087"),
		"did you mean 10.42.0.0/16?":             serve(file, state, "--pod-cidr=10.42.3.0/16"),
		`"10.42" is not an address range`:        serve(file, state, "--pod-cidr=10.42"),
		"see `tidyscale serve --help`":           serve("--node=1:2:a"),
		"must be one of table, json":             {"version", "-o", "yaml"},
		"--max-removals must be at least 1":      {"sweep", file, "--max-removals=0"},
		"need a host and a port":                 {"status", "--address=localhost"},
		"is not tidyscale":                       {"status", "--address", s.host(http.NotFoundHandler())},
		"serve takes only flags, and got 1":      serve("tidyscale.yaml"),
		"takes one Node's name or provider ID":   {"resolve"},
		"give either --address":                  {"resolve", "a", file, "--address=127.0.0.1:0"},
		`unknown command "check"`:                {"config", "check"},
	} {
		_, stderr := s.run(exitFailed, args...)
		s.wantText(stderr, want)
	}
	if requests := wire.Requests(); len(requests) > 0 {
		t.Errorf("the cloud got %v", requests)
	}
}

func TestEveryExampleUsesFlagsThatExist(t *testing.T) {
	root := func() *cobra.Command { return Root(func(string) string { return "" }) }
	for queue := []*cobra.Command{root()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		if queue[0].Example == "" {
			t.Errorf("%s has no example", queue[0].CommandPath())
		}
		for line := range strings.Lines(strings.ReplaceAll(queue[0].Example, "\\\n", "")) {
			_, arguments, ok := strings.Cut(strings.ReplaceAll(line, "-n tidyscale", ""), " tidyscale ")
			cmd, flags, err := root().Find(strings.Fields(arguments))
			if err == nil {
				err = cmd.ParseFlags(flags)
			}
			if ok && err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestSweepListsFirstAndRemovesOnlyWhenTold(t *testing.T) {
	s := newShell(t)
	world := hetznersim.NewWorld(twoWorkers)
	section, wire := s.section(world)
	live := podRoute("10.42.1.0/24", world.Servers()[0].IP)
	world.AddRoute(live)
	world.AddRoute(podRoute("10.42.9.0/24", netip.MustParseAddr("10.0.0.99")))
	sweep := []string{"sweep", s.configure(config.Shared{}, section), "--pod-cidr=10.42.0.0/16"}

	var results []sweepResult
	s.runJSON(&results, exitFindings, sweep...)
	if found := results[0].Findings; len(found) != 1 || len(found[0].Evidence) == 0 || len(world.Routes()) != 2 {
		t.Fatalf("found %v, and left %v", found, world.Routes())
	}
	stdout, _ := s.run(exitOK, append(sweep, "--enforce")...)
	s.wantText(stdout, "removed", "route 10.42.9.0/24 via 10.0.0.99", "1 gone, 0 still there")
	if !slices.Equal(world.Routes(), []sim.Route{live}) {
		t.Errorf("left are %v", world.Routes())
	}

	wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusForbidden} })
	stdout, _ = s.run(exitFailed, sweep...)
	if strings.Contains(stdout, "no leftovers") {
		t.Errorf("a failed read passed for a clean cloud:\n%s", stdout)
	}
}

func TestResolveLeadsToTheStackIndex(t *testing.T) {
	s := newShell(t)
	world := openstacksim.NewWorld(twoWorkers)
	section, _ := s.section(world)
	file, second := s.configure(config.Shared{}, section), world.Servers()[1]
	for _, source := range []string{file, s.serve(file, "--state-dir", t.TempDir()).address()} {
		stdout, _ := s.run(exitOK, "resolve", second.ProviderID, source)
		s.wantText(stdout, second.ID, "Stack index  1\n")
		var stranger admin.Resolution
		s.runJSON(&stranger, exitFindings, "resolve", "aws:///i-1&node=x", source)
		s.wantText(stranger.Error, "aws:///i-1&node=x names no member")
	}
}

func TestResolveDoesNotTakeAnOutageForAStranger(t *testing.T) {
	// A Hetzner group is known before it is read, and a Magnum one is not.
	for name, world := range map[string]sim.World{"hetzner": hetznersim.NewWorld(twoWorkers), "magnum": openstacksim.NewWorld(twoWorkers)} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			section, wire := s.section(world)
			wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusServiceUnavailable} })
			var member admin.Resolution
			s.runJSON(&member, exitFailed, "resolve", world.Servers()[0].ProviderID, s.configure(config.Shared{}, section))
			if !member.Inconclusive {
				t.Errorf("got %+v", member)
			}
			s.wantText(member.Error, "503")
		})
	}
}

func TestDoctorOnlyReadsAndFailsOnBadCredentials(t *testing.T) {
	s := newShell(t)
	section, wire := s.section(hetznersim.NewWorld(twoWorkers))
	file := s.configure(config.Shared{}, section)
	stdout, _ := s.run(exitOK, "doctor", file)
	s.wantText(stdout, "group workers: size 2, within 1 to 5", "Fix: Pass --kubeconfig", "0 failures")

	s.env["HCLOUD_TOKEN"] = strings.Repeat("x", 64)
	var findings []doctor.Finding
	s.runJSON(&findings, exitFindings, "doctor", file)
	for _, f := range findings {
		if f.Severity != cloudprovider.OK && f.Fix == "" {
			t.Errorf("no fix for %+v", f)
		}
	}
	for _, request := range wire.Requests() {
		if request.Method != http.MethodGet {
			t.Errorf("doctor sent %v", request)
		}
	}
}

func TestAMigratedConfigurationValidates(t *testing.T) {
	s := newShell(t)
	s.env = map[string]string{"HCLOUD_IMAGE": "ubuntu-24.04", "HCLOUD_CLOUD_INIT": "I2Nsb3VkLWNvbmZpZw=="}
	migrated, _ := s.run(exitOK, "config", "migrate", "--cloud-provider=hetzner", "--nodes=0:3:cpx32:fsn1:a", "--nodes=0:3:cax21:nbg1:b", "--pod-cidr=10.42.0.0/16")
	s.wantText(migrated, "# Save ", "name: b", "- 10.42.0.0/16")
	s.run(exitOK, "config", "validate", s.save(migrated))
	_, stderr := s.run(exitFailed, "config", "validate", s.save(migrated), "--secrets")
	s.wantText(stderr, "HCLOUD_TOKEN")

	var result verdict
	s.runJSON(&result, exitFailed, "config", "validate", s.save(strings.ReplaceAll(migrated, "location:", "locaton:")))
	if result.Valid || len(result.Problems) != 2 {
		t.Errorf("got %+v", result)
	}
	schema, _ := s.run(exitOK, "config", "schema")
	s.wantText(schema, `"const": 1`, `"userDataFile"`)
}
