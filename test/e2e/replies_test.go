//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

// memoryCap is the chart's limit.
const memoryCap = 300 << 20

// capMemory makes the server die if it allocates more.
func capMemory(t *testing.T, server *stage.Server) {
	t.Helper()
	check(t, exec.Command(stage.Tool(t, "prlimit"), "--pid", strconv.Itoa(server.PID()), "--data="+strconv.Itoa(memoryCap)).Run())
}

func logPeakMemory(t *testing.T, server *stage.Server) {
	t.Helper()
	process := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID())))(t)
	t.Logf("%s", regexp.MustCompile(`VmHWM.*`).Find(process))
}

// front stands before a cloud, and answers in its place once it has a handler.
type front struct {
	cloud   http.Handler
	instead atomic.Pointer[http.HandlerFunc]
	// sent holds the last token.
	sent atomic.Value
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	instead := f.instead.Load()
	if instead == nil {
		f.cloud.ServeHTTP(w, r)
		return
	}
	f.sent.Store(tokenOf(r))
	w.Header().Set("Content-Type", "application/json")
	(*instead)(w, r)
}

func tokenOf(r *http.Request) string {
	return r.Header.Get("X-Auth-Token") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func endlessReply(w http.ResponseWriter, _ *http.Request) {
	_, err := w.Write([]byte(`{"padding":"`))
	for padding := []byte(strings.Repeat("x", 64<<10)); err == nil; {
		_, err = w.Write(padding)
	}
}

// echo refuses in the shapes of all three clouds at once.
func echo(status, length int, passwords []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text := fmt.Sprint("echo ", tokenOf(r), passwords, strings.Repeat("x", length))
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string]any{
			"error":  map[string]string{"code": "invalid_input", "message": text},
			"errors": []map[string]string{{"reason": text[:min(len(text), 2000)]}},
		})
	}
}

func TestHugeRepliesAreRefusedUnderAMemoryCapAndShowNoSecret(t *testing.T) {
	for phrase, reply := range map[string]func(passwords []string) http.HandlerFunc{
		"limit of 32 MiB": func([]string) http.HandlerFunc { return endlessReply },
		"418":             func(passwords []string) http.HandlerFunc { return echo(http.StatusTeapot, 2<<20, passwords) },
		"echo [redacted]": func(passwords []string) http.HandlerFunc { return echo(http.StatusBadRequest, 3000, passwords) },
	} {
		t.Run(phrase, func(t *testing.T) {
			onEachCloud(t, func(t *testing.T, cloud string) {
				s := newScene(t, worlds[cloud](layout(oneWorker)))
				f := &front{cloud: s.Wire}
				listener := httptest.NewServer(f)
				t.Cleanup(listener.Close)
				s.Account, s.Env = s.Settings(listener.URL)
				server := s.drive(s.serve("--log-level=debug"))
				capMemory(t, server)
				server.AwaitLine(`"msg":"cloud request"`)

				secrets := slices.Collect(maps.Values(s.Env))
				f.instead.Store(new(reply(secrets)))
				// It is refused if the trouble has shown already.
				_ = s.increase(server, 1)
				stage.Await(t, func() error {
					if status := server.Get("/status"); !strings.Contains(status, phrase) {
						return fmt.Errorf("the status is %.2000s", status)
					}
					return nil
				})
				logPeakMemory(t, server)

				events := must(s.cluster.CoreV1().Events("").List(t.Context(), metav1.ListOptions{}))(t).String()
				for place, text := range map[string]string{"status": server.Get("/status"), "Events": events, "log": server.Output()} {
					for _, unwanted := range append(secrets, f.sent.Load().(string), strings.Repeat("x", 1001)) {
						if strings.Contains(text, unwanted) {
							t.Errorf("%.40q shows in the %s", unwanted, place)
						}
					}
				}
			})
		})
	}
}

// emptyParts is a field with as many empty parts as fit into size bytes.
func emptyParts(number protowire.Number, size int) []byte {
	return bytes.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), nil), size/2)
}

func TestHugeRequestsAreRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	const nodes, spec, containers = 1, 2, 2
	s := newScene(t, worlds["hetzner"](layout(oneWorker)))
	server := s.drive(s.serve())
	capMemory(t, server)

	deletion := &pb.NodeGroupDeleteNodesRequest{Id: workers}
	deletion.ProtoReflect().SetUnknown(emptyParts(nodes, 8e6))
	_, err := server.NodeGroupDeleteNodes(t.Context(), deletion)
	wantCode(t, err, codes.InvalidArgument)
	for _, size := range []int{1e6, 2e6} {
		pod := protowire.AppendBytes(protowire.AppendTag(nil, spec, protowire.BytesType), emptyParts(containers, size))
		_, err = server.PricingPodPrice(t.Context(), &pb.PricingPodPriceRequest{PodBytes: pod, StartTimestamp: timestamppb.Now(), EndTimestamp: timestamppb.Now()})
		wantCode(t, err, codes.InvalidArgument)
	}
	logPeakMemory(t, server)
}

func TestTheDebugLogShowsEachRequestAndDecision(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(base, sim.Group{Name: workers, Max: 1, Size: 1})))
	server := s.drive(s.serve("--log-level=debug"))
	check(t, s.remove(server, s.Members(workers)...))
	for _, line := range []string{`"step":"leaving load balancers"`, `"hook":"backends","step":"before"`, `"msg":"Sent a change to the cloud"`} {
		server.AwaitLine(line)
	}
	s.awaitTidy()
	made := len(s.Wire.Requests())
	stage.Await(t, func() error {
		if logged := strings.Count(server.Output(), `"msg":"cloud request"`); logged < made {
			return fmt.Errorf("%d of %d requests are logged", logged, made)
		}
		return nil
	})
}
