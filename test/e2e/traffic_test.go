//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/stage"
)

func (s *scene) awaitBackend(server sim.Server, wanted bool) {
	s.t.Helper()
	stage.Await(s.t, func() error {
		if slices.ContainsFunc(s.Backends(), func(b sim.Backend) bool { return b.Reaches(server) }) != wanted {
			return fmt.Errorf("that %s is a backend is not yet %v", server.Name, wanted)
		}
		return nil
	})
}

// The short form of the measurement in test/ccm: one scale-down, which the test
// plays itself, and no cloud controller manager.
func TestOnlyEarlyDetachKeepsRequestsFromFailing(t *testing.T) {
	stage.NeedHAProxy(t)
	for _, policy := range []corev1.ServiceExternalTrafficPolicy{"Cluster", "Local"} {
		t.Run(string(policy), func(t *testing.T) {
			onEachCloud(t, func(t *testing.T, cloud string) {
				s := newScene(t, worlds[cloud](layout(sim.Group{Name: workers, Min: 1, Max: 4, Size: 4})))
				s.setTrafficPolicy(policy)
				s.cluster.RunScheduler(t)
				site := s.cluster.RunWebsite(t, s.World, policy)
				for _, mode := range []cleanup.Mode{cleanup.Off, cleanup.Enforce} {
					config, env := stage.Configure(t, map[string]any{"cleanup": map[string]any{"modes": map[string]cleanup.Mode{cleanup.EarlyDetach: mode}}}, s.Cloud)
					server := s.drive(s.serveWith(env, "--config="+config))
					sent, failed := site.Visit(func() { s.drainAndRemove(server, s.Members(workers)[0], mode) })
					t.Logf("early detach %s: %d of %d requests failed", mode, failed, sent)
					// With the Cluster policy, failures depend on how soon the machine goes.
					mustFail := mode == cleanup.Off && policy == "Local"
					if (mode == cleanup.Enforce && failed > 0) || (mustFail && failed == 0) {
						t.Error("none should fail with early detach, and some without")
					}
					server.Terminate()
				}
			})
		})
	}
}

func (s *scene) setTrafficPolicy(policy corev1.ServiceExternalTrafficPolicy) {
	services := s.cluster.CoreV1().Services(s.Service().Namespace)
	service := must(services.Get(s.t.Context(), s.Service().Name, metav1.GetOptions{}))(s.t)
	service.Spec.ExternalTrafficPolicy = policy
	must(services.Update(s.t.Context(), service, metav1.UpdateOptions{}))(s.t)
}

// drainAndRemove takes the autoscaler's steps, with a delay after the taint that is long enough.
func (s *scene) drainAndRemove(server *stage.Server, victim sim.Server, mode cleanup.Mode) {
	size := len(s.Members(workers))
	patchNode(s.t, s.cluster, victim.Name, "cluster-autoscaler", autoscalerTaint)
	if mode == cleanup.Enforce {
		s.awaitBackend(victim, false)
	}
	time.Sleep(stage.SlowRequest + time.Second)
	check(s.t, s.cluster.Pods().Delete(s.t.Context(), stage.WebPod(victim), metav1.DeleteOptions{}))
	stage.Await(s.t, func() error {
		if _, err := s.cluster.Pods().Get(s.t.Context(), stage.WebPod(victim), metav1.GetOptions{}); err == nil {
			return fmt.Errorf("the pod of %s is still there", victim.Name)
		}
		return nil
	})
	check(s.t, s.remove(server, victim))
	s.AwaitSize(s.t, workers, size-1)
}
