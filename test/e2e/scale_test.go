//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

var oneWorker = sim.Group{Name: workers, Min: 1, Max: 6, Size: 1}

// growAndShrink adds two machines to oneWorker and deletes the middle one.
func (s *scene) growAndShrink(server *stage.Server) {
	s.t.Helper()
	check(s.t, s.increase(server, 2))
	victim := s.awaitWorkers(server, 3)[1]
	check(s.t, s.remove(server, victim))
	s.awaitWorkers(server, 2)
	check(s.t, s.remove(server, victim))
	s.awaitTidy()
	s.wantHistory(3, victim)
}

func TestTheBinaryScalesAndCleansUp(t *testing.T) {
	onEachCloud(t, func(t *testing.T, cloud string) {
		s := newScene(t, worlds[cloud](layout(oneWorker)))
		server := s.drive(s.serve())
		wantCode(t, s.increase(server, 6), codes.InvalidArgument)
		must(server.Cleanup(t.Context(), &pb.CleanupRequest{}))(t)
		s.growAndShrink(server)
		stage.Await(t, func() error {
			if events := must(s.cluster.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "reason=MachineDeleted"}))(t).Items; len(events) != 1 {
				return fmt.Errorf("%d Events tell of the deletion", len(events))
			}
			return nil
		})
	})
}

func TestWithoutKubernetesItStillScalesAndCleansUp(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(oneWorker)))
	config, env := stage.Configure(t, nil, s.Cloud)
	s.growAndShrink(stage.Serve(t, env, "--config="+config, "--state-dir="+t.TempDir(), "--pod-cidr="+stage.PodCIDR))
}
