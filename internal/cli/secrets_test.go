package cli

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/secret"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/webhook"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

func TestNoSecretReachesAnyOutput(t *testing.T) {
	s := newShell(t)
	const joinToken, urlToken = "K10-planted-join-token", "planted-url-token"
	s.env["SIGNING_KEY"] = base64.StdEncoding.EncodeToString([]byte("a-planted-signing-key-of-32-byte"))
	layout := func(group string) sim.Layout {
		return sim.Layout{Step: twoWorkers.Step, Groups: []sim.Group{{Name: group, Min: 1, Max: 5, Size: 2}}}
	}
	worlds := map[string]sim.World{"h": hetznersim.NewWorld(layout("h")), "o": openstacksim.NewWorld(layout("o")), "l": linodesim.NewWorld(layout("l"))}
	var sections []config.Cloud
	for _, world := range worlds {
		section, _ := s.section(world)
		if settings, ok := section.Settings.(*hetzner.Settings); ok {
			settings.Groups[0].UserDataFile = s.save("#cloud-config\ntoken: " + joinToken)
		}
		sections = append(sections, section)
	}
	// The receiver fails, and repeats what it was sent.
	receiver := s.host(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.String(), http.StatusBadGateway) }))
	file := s.configure(config.Shared{
		Cleanup:  config.Cleanup{DetachTimeout: 100 * time.Millisecond},
		Webhooks: []webhook.Settings{{Name: "dns", URL: receiver + "/" + urlToken, Secret: secret.Ref{Env: "SIGNING_KEY"}}},
	}, sections...)
	state := t.TempDir()

	server := s.serve(file, "--state-dir", state, "--log-level=debug")
	for group, world := range worlds {
		s.delete(server, world.GroupID(group), world.Servers()[0])
		if _, err := server.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: world.GroupID(group), Delta: 2}); err != nil {
			t.Fatal(err)
		}
	}
	for _, world := range worlds {
		s.until("a deletion and two creations", func() bool { return len(world.Servers()) == 3 && len(world.History()) >= 3 })
		s.run(exitOK, "resolve", world.Servers()[0].ProviderID, server.address())
	}
	stdout, _ := s.run(exitOK, "status", server.address())
	s.wantText(stdout, "webhook-dns", "502")
	s.run(exitOK, "status", server.address(), "-o=json")
	s.scrape(server)
	s.run(exitOK, "config", "validate", file, "--secrets")
	s.run(exitOK, "doctor", file)
	s.run(exitOK, "sweep", file, "--pod-cidr=10.42.0.0/16")
	server.stop()
	records, _ := filepath.Glob(filepath.Join(state, "*"))
	for _, path := range records {
		text, _ := os.ReadFile(path)
		_, _ = s.transcript.Write(text)
	}
	s.wantText(s.transcript.String(), `"lastError"`)

	secrets := []string{joinToken, base64.StdEncoding.EncodeToString([]byte("#cloud-config\ntoken: " + joinToken)), urlToken}
	for name, value := range s.env {
		secrets = append(secrets, value[1:])
		s.env[name] = "Z" + value[1:]
	}
	s.run(exitFindings, "doctor", file)
	s.run(exitFailed, "sweep", file, "--pod-cidr=10.42.0.0/16")
	s.run(exitFailed, append([]string{"serve", file, "--state-dir", state, "--log-level=debug"}, anyPorts...)...)

	s.env["HCLOUD_CLOUD_INIT"], s.env["HCLOUD_IMAGE"] = secrets[1], hetznersim.Image
	s.run(exitOK, "config", "migrate", "--cloud-provider=hetzner", "--nodes=0:3:cx23:fsn1:h")
	s.run(exitOK, "config", "migrate", "--cloud-provider=linode", "--cloud-config", s.save("[global]\nlke-cluster-id=1\nlinode-token="+linodesim.Token))
	s.run(exitFailed, "config", "validate", s.save(hetznersim.Token))

	for _, secret := range secrets {
		for line := range strings.Lines(s.transcript.String()) {
			if strings.Contains(line, secret) {
				t.Errorf("%q is in: %s", secret, line)
			}
		}
	}
}
