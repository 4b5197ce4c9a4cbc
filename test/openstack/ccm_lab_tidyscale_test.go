//go:build openstack

package openstack_test

import (
	"encoding/json"
	"log/slog"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/daemon"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/kube"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

// startTidyscale grants just the rights that it asks for with these settings.
func (p *programs) startTidyscale(shared config.Shared) {
	p.stopTidyscale()
	section := p.scene.section()
	var keys map[string]any
	check(p.t, yaml.Unmarshal(must(yaml.Marshal(shared))(p.t), &keys))
	keys["openstack"] = section
	path, _ := stage.Configure(p.t, keys)
	whole := &config.Config{Shared: shared, Clouds: []config.Cloud{{Name: "openstack", Settings: section}}}
	features := must(daemon.Open(whole, p.scene.Env(), nil))(p.t).Features(true)
	p.flags = []string{"--config=" + path, "--kubeconfig=" + p.cluster.Admit(p.t, kube.DefaultInstance, features)}

	server := stage.Serve(p.t, nil, p.flags...)
	p.servers = append(p.servers, server)
	stage.Await(p.t, func() error {
		_, err := server.Refresh(p.t.Context(), &pb.RefreshRequest{})
		return err
	})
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

func (p *programs) server() *stage.Server { return p.servers[len(p.servers)-1] }

// events reads the log, which has each Event at once and unmerged.
func (p *programs) events() (events []event.Event) {
	for _, server := range p.servers {
		for line := range strings.Lines(server.Output()) {
			var entry struct{ Level, Msg, Reason string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Reason != "" {
				events = append(events, event.Event{Reason: event.Reason(entry.Reason), Warning: entry.Level == slog.LevelWarn.String(), Message: entry.Msg})
			}
		}
	}
	return events
}

func (p *programs) doctor() (findings []doctor.Finding) {
	process := stage.Tidyscale(p.t, nil, append([]string{"doctor", "-o", "json"}, p.flags...)...)
	process.Wait()
	// Lines of progress may come before the JSON.
	_, list, _ := strings.Cut("\n"+process.Output(), "\n[")
	check(p.t, json.NewDecoder(strings.NewReader("["+list)).Decode(&findings))
	return findings
}
