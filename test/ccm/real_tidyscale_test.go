//go:build e2e

package ccm

import (
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/daemon"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/kube"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

// configure writes the settings to a file, and grants just the rights that
// tidyscale asks for with them.
func (p *programs) configure(settings config.Shared) {
	whole := &config.Config{Shared: withPodRange(settings), Clouds: []config.Cloud{{Name: p.cloud.Section(), Settings: p.cloud.Account}}}
	text, err := yaml.Marshal(whole.Shared)
	check(p.t, err)
	var keys map[string]any
	check(p.t, yaml.Unmarshal(text, &keys))
	path, env := stage.Configure(p.t, keys, p.cloud)
	parts, err := daemon.Open(whole, cloudprovider.Env{Getenv: func(name string) string { return env[name] }, Log: slog.New(slog.DiscardHandler)}, nil)
	check(p.t, err)
	kubeconfig := p.cluster.Admit(p.t, kube.DefaultInstance, parts.Features(true))
	p.flags, p.env = []string{"--config=" + path, "--kubeconfig=" + kubeconfig}, env
}

func (p *programs) startTidyscale(settings config.Shared) {
	p.stopTidyscale()
	p.configure(settings)
	server := stage.Serve(p.t, p.env, p.flags...)
	p.servers = append(p.servers, server)
	p.t.Cleanup(func() {
		if strings.Contains(server.Output(), "is forbidden") {
			p.t.Error("tidyscale needs more rights than it asks for")
		}
	})
	refresh := func() error {
		_, err := server.Refresh(p.t.Context(), &pb.RefreshRequest{})
		return err
	}
	stage.Await(p.t, refresh)
	// A leader steps down when the calls stop, and the autoscaler may not run yet.
	go func() {
		for ; p.t.Context().Err() == nil && server.Alive(); time.Sleep(5 * time.Second) {
			_ = refresh()
		}
	}()
}

// stopTidyscale also stops the autoscaler, which knows only this one's port.
func (p *programs) stopTidyscale() {
	if p.autoscaler != nil {
		p.autoscaler.Kill()
		p.autoscaler = nil
	}
	if len(p.servers) > 0 {
		p.server().Terminate()
	}
}

func (p *programs) server() *stage.Server {
	if len(p.servers) == 0 {
		p.t.Fatal("tidyscale has not been started")
	}
	return p.servers[len(p.servers)-1]
}

// allEvents reads the log, which has each Event at once and unmerged.
func (p *programs) allEvents() (events []event.Event) {
	for _, server := range p.servers {
		for line := range strings.Lines(server.Output()) {
			var entry struct{ Level, Msg, Reason, Cloud, Group, Hook, Namespace, Object string }
			if json.Unmarshal([]byte(line), &entry) != nil || entry.Reason == "" {
				continue
			}
			events = append(events, event.Event{
				Reason: event.Reason(entry.Reason), Warning: entry.Level == slog.LevelWarn.String(), Message: entry.Msg,
				Cloud: entry.Cloud, Group: entry.Group, Hook: entry.Hook, Object: event.Object{Namespace: entry.Namespace, Name: entry.Object},
			})
		}
	}
	return events
}

func (p *programs) doctor() []doctor.Finding { return command[[]doctor.Finding](p, "doctor") }

func (p *programs) sweep(enforce bool) sweep.Report {
	if enforce {
		return command[[]sweep.Report](p, "sweep", "--enforce")[0]
	}
	return command[[]sweep.Report](p, "sweep")[0]
}

// command runs a command to its end, and returns its JSON.
func command[Result any](p *programs, args ...string) (result Result) {
	if p.flags == nil {
		p.configure(defaults)
	}
	process := stage.Tidyscale(p.t, p.env, slices.Concat(args, p.flags, []string{"-o", "json"})...)
	if status := process.Wait(); status != 0 && status != 2 {
		p.t.Fatalf("%q exited with %d", args, status)
	}
	// Lines of progress may come before the JSON.
	_, list, _ := strings.Cut("\n"+process.Output(), "\n[")
	check(p.t, json.NewDecoder(strings.NewReader("["+list)).Decode(&result))
	return result
}
