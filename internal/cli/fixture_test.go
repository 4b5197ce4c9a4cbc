package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
)

func TestMain(m *testing.M) {
	// Tests that run in a pod must not find its cluster.
	_ = os.Unsetenv("KUBERNETES_SERVICE_HOST")
	m.Run()
}

var twoWorkers = sim.Layout{Step: 20 * time.Millisecond, Groups: []sim.Group{{Name: "workers", Min: 1, Max: 5, Size: 2}}}

// shell runs commands as a person would, and keeps all that they print.
type shell struct {
	t          *testing.T
	env        map[string]string
	transcript syncBuffer
}

func newShell(t *testing.T) *shell {
	t.Parallel()
	return &shell{t: t, env: map[string]string{}}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (s *shell) exec(ctx context.Context, stdout, stderr io.Writer, args []string) int {
	return Run(ctx, Process{
		Args: args, Getenv: func(name string) string { return s.env[name] },
		Stdout: io.MultiWriter(stdout, &s.transcript), Stderr: io.MultiWriter(stderr, &s.transcript),
	})
}

// run checks a command's exit status, and returns its standard output and error.
func (s *shell) run(status int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errs syncBuffer
	if got := s.exec(s.t.Context(), &out, &errs, args); got != status {
		s.t.Fatalf("%q exited with %d, want %d:\n%s%s", args, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func (s *shell) runJSON(into any, status int, args ...string) {
	s.t.Helper()
	stdout, _ := s.run(status, append(args, "-o", "json")...)
	if err := json.Unmarshal([]byte(stdout), into); err != nil {
		s.t.Fatalf("%q: %v in\n%s", args, err, stdout)
	}
}

func (s *shell) wantText(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (s *shell) save(text string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s *shell) host(handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.URL
}

// section hosts a world, and exports its secrets.
func (s *shell) section(world sim.World) (config.Cloud, *sim.Wire) {
	wire := sim.NewTestWire(s.t, world)
	settings, env := world.Settings(s.host(wire))
	for name, value := range env {
		s.env[name] = value
	}
	return config.Cloud{Name: world.Section(), Settings: settings}, wire
}

// configure saves a configuration, and returns the flag that names it.
func (s *shell) configure(shared config.Shared, clouds ...config.Cloud) string {
	s.t.Helper()
	text, err := (&config.Config{Clouds: clouds, Shared: shared}).Export()
	if err != nil {
		s.t.Fatal(err)
	}
	return "--config=" + s.save(string(text))
}

func (s *shell) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("still waiting for %s:\n%s", what, &s.transcript)
		}
	}
}

// running is a serve command.
type running struct {
	pb.CloudProviderClient
	GRPC, HTTP string
	log        syncBuffer
	// stop acts as SIGTERM, and returns the exit status.
	stop func() int
}

var anyPorts = []string{"--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"}

func (s *shell) serve(args ...string) *running {
	s.t.Helper()
	r := &running{}
	ctx, cancel := context.WithCancel(s.t.Context())
	exited := make(chan int, 1)
	go func() {
		exited <- s.exec(ctx, io.Discard, &r.log, append(append([]string{"serve"}, anyPorts...), args...))
	}()
	r.stop = sync.OnceValue(func() int { cancel(); return <-exited })
	s.t.Cleanup(func() { r.stop() })
	s.until("the server to start", func() bool {
		for line := range strings.Lines(r.log.String()) {
			if json.Unmarshal([]byte(line), r) != nil {
				s.t.Fatalf("the log is not JSON:\n%s", &r.log)
			}
		}
		return r.GRPC != ""
	})
	connection, err := grpc.NewClient(r.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = connection.Close() })
	r.CloudProviderClient = pb.NewCloudProviderClient(connection)
	s.until("the server to lead", func() bool {
		_, err := r.Refresh(ctx, &pb.RefreshRequest{})
		return err == nil
	})
	return r
}

func (r *running) address() string { return "--address=" + r.HTTP }

func (s *shell) delete(r *running, group string, victim sim.Server) {
	s.t.Helper()
	node := &pb.ExternalGrpcNode{Name: victim.Name, ProviderID: victim.ProviderID}
	if _, err := r.NodeGroupDeleteNodes(s.t.Context(), &pb.NodeGroupDeleteNodesRequest{Id: group, Nodes: []*pb.ExternalGrpcNode{node}}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *shell) scrape(r *running) string {
	s.t.Helper()
	reply, err := http.Get("http://" + r.HTTP + "/metrics")
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.TeeReader(reply.Body, &s.transcript))
	return string(text)
}
