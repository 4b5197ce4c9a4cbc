package server_test

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/nodegroups"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/server"
)

// canned is a provider with fixed answers. Its other methods panic.
type canned struct {
	server.Provider
	refresh   func() error
	change    func() error
	instances []nodegroups.Instance
	template  *corev1.Node
	options   nodegroups.Options
}

func (c canned) Refresh() error {
	if c.refresh == nil {
		return nil
	}
	return c.refresh()
}

func (c canned) Increase(context.Context, string, int) error                { return c.change() }
func (c canned) Delete(context.Context, string, []nodegroups.NodeRef) error { return c.change() }
func (c canned) Instances(string) ([]nodegroups.Instance, error)            { return c.instances, nil }
func (c canned) TemplateNode(string) (*corev1.Node, error)                  { return c.template, nil }
func (c canned) Options(string) (nodegroups.Options, error)                 { return c.options, nil }
func (c canned) NodePrice(nodegroups.NodeRef) (float64, error)              { return 3, nil }
func (c canned) GPULabel() string                                           { return "example.com/gpu" }
func (c canned) GPUTypes() []string                                         { return []string{"a100"} }

func (c canned) PodPrice(pod *corev1.Pod) (float64, error) {
	return float64(len(pod.Spec.Containers)), nil
}

// running is a server on a loopback port, and a plain-text client of it.
type running struct {
	pb.CloudProviderClient
	conn    *grpc.ClientConn
	address string
	log     *transcript
	// stop returns when Serve has.
	stop func()
}

func start(t *testing.T, provider server.Provider, config server.Config) *running {
	t.Helper()
	r := &running{log: &transcript{}}
	config.Address, config.Log = cmp.Or(config.Address, "127.0.0.1:0"), slog.New(slog.NewTextHandler(r.log, nil))
	s := must(server.Listen(provider, config))(t)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.Serve(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	t.Cleanup(r.stop)
	r.address = s.Addr().String()
	r.conn = dial(t, r.address, insecure.NewCredentials())
	r.CloudProviderClient = pb.NewCloudProviderClient(r.conn)
	return r
}

func dial(t *testing.T, address string, transport credentials.TransportCredentials) *grpc.ClientConn {
	t.Helper()
	conn := must(grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy()))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantCode(t *testing.T, err error, code codes.Code, mention string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), mention) {
		t.Errorf("got %v, want %v mentioning %q", err, code, mention)
	}
}
