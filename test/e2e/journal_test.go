//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

// records returns the journal's ConfigMaps.
func (s *scene) records() []corev1.ConfigMap {
	s.t.Helper()
	return must(s.cluster.CoreV1().ConfigMaps(stage.Namespace).List(s.t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/managed-by=tidyscale"}))(s.t).Items
}

// record returns the ConfigMap of the workers' journal.
func (s *scene) record() *corev1.ConfigMap {
	s.t.Helper()
	all := s.records()
	for _, configMap := range all {
		if strings.Contains(configMap.Name, workers) {
			return &configMap
		}
	}
	s.t.Fatalf("no journal of the workers among %v", all)
	return nil
}

func TestADamagedConfigMapFreezesItsGroupAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(threeWorkers, sim.Group{Name: "other", Max: 3})))
	server, configMaps := s.drive(s.serve()), s.cluster.CoreV1().ConfigMaps(stage.Namespace)
	good := s.record().Data["journal"]
	edit := func(text string) {
		record := s.record()
		record.Data["journal"] = text
		must(configMaps.Update(t.Context(), record, metav1.UpdateOptions{}))(t)
	}
	for i, damaged := range []string{good[:len(good)/2], strings.Replace(good, `"format":1`, `"format":99`, 1)} {
		edit(damaged)
		// The first edit meets a running server, and the second a starting one.
		if i == 1 {
			server.Terminate()
			server = s.drive(s.serve())
		}
		if err := s.remove(server, s.Members(workers)[0]); status.Code(err) == codes.OK || !strings.Contains(err.Error(), "unreadable journal") {
			t.Errorf("a deletion got %v", err)
		}
		must(server.NodeGroupIncreaseSize(t.Context(), &pb.NodeGroupIncreaseSizeRequest{Id: "other", Delta: 1}))(t)
		s.AwaitSize(t, "other", i+1)
		s.awaitWorkers(server, 3)
		if got := s.record().Data["journal"]; got != damaged {
			t.Errorf("the damaged record became %s", got)
		}
	}
	edit(good)
	stage.Await(t, func() error { return s.increase(server, 1) })
	s.awaitWorkers(server, 4)
	s.wantHistory(6)
}

func TestADeletedConfigMapForgetsItsWorkAndDeletesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(threeWorkers)))
	// Cleanup has its own record and still expects the forgotten deletion, so
	// new machines would wait for its route to go.
	config, env := stage.Configure(t, map[string]any{"cleanup": map[string]string{"createWait": "1s"}}, s.Cloud)
	server, victim := s.drive(s.serveWith(env, "--config="+config)), s.Members(workers)[1]
	s.holdWrites()
	check(t, s.remove(server, victim))
	check(t, s.cluster.CoreV1().ConfigMaps(stage.Namespace).Delete(t.Context(), s.record().Name, metav1.DeleteOptions{}))
	check(t, s.increase(server, 1))
	s.Wire.Meddle(nil)
	s.awaitWorkers(server, 4)
	s.wantHistory(4)

	check(t, s.remove(server, victim))
	s.awaitWorkers(server, 3)
	s.awaitTidy()
	s.wantHistory(4, victim)
}
