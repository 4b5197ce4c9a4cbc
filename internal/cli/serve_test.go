package cli

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/linode"
	linodesim "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/sim"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/daemon/admin"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

func podRoute(cidr string, gateway netip.Addr) sim.Route {
	return sim.Route{Destination: netip.MustParsePrefix(cidr), Gateway: gateway}
}

func refuseDeletions(r *http.Request) sim.Mishap {
	if r.Method == http.MethodDelete {
		return sim.Mishap{Status: http.StatusServiceUnavailable}
	}
	return sim.Mishap{}
}

func TestTheBuiltInProvidersSettingsScaleAndCleanWithoutKubernetes(t *testing.T) {
	s := newShell(t)
	world := hetznersim.NewWorld(twoWorkers)
	victim, survivor := world.Servers()[0], world.Servers()[1]
	world.AddRoute(podRoute("10.42.1.0/24", victim.IP))
	world.AddRoute(podRoute("10.42.2.0/24", survivor.IP))
	s.env = map[string]string{
		"HCLOUD_TOKEN": hetznersim.Token, "HCLOUD_ENDPOINT": s.host(world), "HCLOUD_NETWORK": hetznersim.Network,
		"HCLOUD_IMAGE": hetznersim.Image, "HCLOUD_CLOUD_INIT": base64.StdEncoding.EncodeToString([]byte("#cloud-config")),
	}
	server := s.serve("--cloud-provider=hetzner", "--nodes=1:5:CX23:FSN1:workers", "--state-dir", t.TempDir(), "--pod-cidr=10.42.0.0/16")
	s.wantText(server.log.String(), "Running without Kubernetes")

	s.delete(server, "workers", victim)
	s.until("the route to go", func() bool { return len(world.Routes()) == 1 })
	if left := world.Servers(); len(left) != 1 || left[0].ID != survivor.ID || world.Routes()[0].Gateway != survivor.IP {
		t.Errorf("left are %v and %v", left, world.Routes())
	}
	s.wantText(s.scrape(server),
		`tidyscale_group_target_size{cloud="hetzner",group="workers"} 1`,
		`tidyscale_grpc_calls_total{code="OK",method="NodeGroupDeleteNodes"} 1`,
		`tidyscale_cloud_requests_total{cloud="hetzner",code="200",method="DELETE"} 1`,
		`reason="DeletionAccepted"} 1`,
	)
}

func TestWorkAcceptedBeforeAStopIsFinishedAfterIt(t *testing.T) {
	s := newShell(t)
	world := linodesim.NewWorld(twoWorkers)
	section, wire := s.section(world)
	flags := []string{s.configure(config.Shared{}, section), "--state-dir", t.TempDir()}
	victim := world.Servers()[0]

	wire.Meddle(refuseDeletions)
	first := s.serve(flags...)
	_, stderr := s.run(exitFailed, slices.Concat([]string{"serve"}, anyPorts, flags)...)
	s.wantText(stderr, "--state-dir")
	s.delete(first, "workers", victim)
	if status := first.stop(); status != exitOK || len(world.Servers()) != 2 {
		t.Fatalf("exit status %d with %d servers", status, len(world.Servers()))
	}

	wire.Meddle(nil)
	s.serve(flags...)
	s.until("the deletion", func() bool { return len(world.Servers()) == 1 })
	if world.Servers()[0].ID == victim.ID {
		t.Error("the wrong server went")
	}
}

func TestAnOutageTripsNeitherTheStartNorTheProbes(t *testing.T) {
	s := newShell(t)
	section, wire := s.section(linodesim.NewWorld(twoWorkers))
	wire.Meddle(func(*http.Request) sim.Mishap { return sim.Mishap{Status: http.StatusBadGateway} })
	server := s.serve(s.configure(config.Shared{}, section), "--state-dir", t.TempDir())
	s.run(exitOK, "status", server.address(), "--probe=live")
	s.run(exitOK, "status", server.address(), "--probe=ready")
	stdout, _ := s.run(exitOK, "status", server.address())
	s.wantText(stdout, "is failing", "502")

	wire.Meddle(nil)
	s.until("the group to appear", func() bool {
		reply, _ := server.NodeGroups(t.Context(), &pb.NodeGroupsRequest{})
		return len(reply.GetNodeGroups()) == 1
	})
	server.stop()
	s.run(exitFailed, "status", server.address(), "--probe=live")
}

func TestTheStartFailsOnlyIfEveryGroupDoes(t *testing.T) {
	s := newShell(t)
	section, _ := s.section(linodesim.NewWorld(twoWorkers))
	settings := section.Settings.(*linode.Settings)
	working, missing := settings.Groups[0], settings.Groups[0]
	working.Autoscaler.ScaleDownUnneededTime = new(time.Minute)
	missing.Name, missing.Pool = "missing", 404

	settings.Groups = []linode.Group{missing}
	_, stderr := s.run(exitFailed, append([]string{"serve", s.configure(config.Shared{}, section), "--state-dir", t.TempDir()}, anyPorts...)...)
	s.wantText(stderr, "no node group can work", `group "missing"`)

	settings.Groups = []linode.Group{missing, working}
	server := s.serve(s.configure(config.Shared{}, section), "--state-dir", t.TempDir())
	s.wantText(server.log.String(), `"groups":1`, "overrides autoscaler settings")

	settings.Groups = nil
	server = s.serve(s.configure(config.Shared{}, section), "--state-dir", t.TempDir())
	s.wantText(server.log.String(), "only cleans up")
}

func TestAFrozenGroupScalesAgainOnceReleased(t *testing.T) {
	s := newShell(t)
	section, _ := s.section(linodesim.NewWorld(twoWorkers))
	state := t.TempDir()
	record := filepath.Join(state, journal.Name("group", "linode/workers")+".journal")
	if err := os.WriteFile(record, []byte(`{"format": 1, "writer": "earlier", "record": {"frozen": "the wrong member went"}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	server := s.serve(s.configure(config.Shared{}, section), "--state-dir", state)
	grow := &pb.NodeGroupIncreaseSizeRequest{Id: "workers", Delta: 1}
	if _, err := server.NodeGroupIncreaseSize(t.Context(), grow); err == nil {
		t.Fatal("a frozen group grew")
	}
	stdout, _ := s.run(exitOK, "status", server.address())
	s.wantText(stdout, "frozen: the wrong member went", "tidyscale status --release workers")
	s.run(exitOK, "status", server.address(), "--release=workers")
	if _, err := server.NodeGroupIncreaseSize(t.Context(), grow); err != nil {
		t.Error(err)
	}
}

func TestAStuckStepIsShownAndCanBeDropped(t *testing.T) {
	s := newShell(t)
	world := hetznersim.NewWorld(twoWorkers)
	section, wire := s.section(world)
	victim := world.Servers()[0]
	world.AddRoute(podRoute("10.42.1.0/24", victim.IP))
	wire.Meddle(func(r *http.Request) sim.Mishap {
		if strings.HasSuffix(r.URL.Path, "/delete_route") {
			return sim.Mishap{Status: http.StatusBadGateway}
		}
		return sim.Mishap{}
	})
	server := s.serve(s.configure(config.Shared{}, section), "--state-dir", t.TempDir(), "--pod-cidr=10.42.0.0/16")
	s.delete(server, "workers", victim)
	s.until("the step to fail", func() bool {
		stdout, _ := s.run(exitOK, "status", server.address())
		return strings.Contains(stdout, "routes: after") && strings.Contains(stdout, "--drop KEY")
	})

	_, stderr := s.run(exitFailed, "status", server.address(), "--release=workers")
	s.wantText(stderr, "neither frozen nor braked")
	var status admin.Status
	s.runJSON(&status, exitOK, "status", server.address(), "--drop", victim.ID)
	if len(status.Cleanup[0].Work) > 0 || len(world.Routes()) != 1 {
		t.Errorf("left are %v and %v", status.Cleanup[0].Work, world.Routes())
	}
}
