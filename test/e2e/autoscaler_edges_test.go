//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/pki"
	"github.com/tidyscale/tidyscale/test/stage"
)

// manyLoops is how long the autoscaler is watched for a mistake. It loops every second.
const manyLoops = 20 * time.Second

// withoutProviderIDs is a cloud with no cloud controller manager to set them.
type withoutProviderIDs struct{ sim.World }

func (w withoutProviderIDs) Servers() []sim.Server {
	servers := w.World.Servers()
	for i := range servers {
		servers[i].ProviderID = ""
	}
	return servers
}

func (s *scene) node(name string) *corev1.Node {
	s.t.Helper()
	return must(s.cluster.CoreV1().Nodes().Get(s.t.Context(), name, metav1.GetOptions{}))(s.t)
}

// addPodFor makes a pod that fills a Node with that label.
func (s *scene) addPodFor(name, label, value string) {
	s.t.Helper()
	pod := stage.NewPod(name, "1500m")
	pod.Spec.NodeSelector = map[string]string{label: value}
	must(s.cluster.Pods().Create(s.t.Context(), pod, metav1.CreateOptions{}))(s.t)
}

func drains(autoscaler *stage.Process, node sim.Server) int {
	return strings.Count(autoscaler.Output(), "Successfully added ToBeDeletedByClusterAutoscaler on node "+node.Name)
}

func TestAutoscalerCountsANodeWithNoProviderIDOnce(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	s := newScene(t, withoutProviderIDs{worlds["hetzner"](layout(sim.Group{Name: workers, Max: 9, Size: 3}))})
	server := s.serve()
	s.addPods(4)
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--max-node-provision-time=10s", "--scale-down-unneeded-time=1h")
	s.awaitPods()

	sick := s.node(s.Members(workers)[0].Name)
	sick.Status.Conditions[0].Status = corev1.ConditionUnknown
	must(s.cluster.CoreV1().Nodes().UpdateStatus(t.Context(), sick, metav1.UpdateOptions{}))(t)
	time.Sleep(manyLoops)
	s.wantHistory(4)
	wantSmoothRun(t, autoscaler, server)
}

func TestAutoscalerGoesOnWhenOneMachineOfAZeroOrMaxGroupFails(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	world := hetznersim.NewWorld(layout(base, sim.Group{Name: "whole", Max: 3}, sim.Group{Name: workers, Max: 3}))
	s := newScene(t, world)
	s.Account.(*hetzner.Settings).Groups[1].Autoscaler.ZeroOrMaxNodeScaling = new(true)
	world.SetQuota(3)
	server := s.serve()
	s.cluster.RunScheduler(t)
	s.addPodFor("first", hetznerclient.GroupLabel, "whole")
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--scale-down-unneeded-time=1h")
	server.AwaitLine(`"reason":"ScaleUpFailed"`)
	stage.Await(t, func() error {
		if status := server.Get("/status"); strings.Contains(status, `"failure"`) {
			return fmt.Errorf("the failed instance is still there: %s", status)
		}
		return nil
	})

	world.SetQuota(100)
	s.addPodFor("second", hetznerclient.GroupLabel, workers)
	s.awaitWorkers(server, 1)
	wantSmoothRun(t, autoscaler, server)
}

func TestAutoscalerThatRestartsSendsNoPodToAMachineThatIsBeingDestroyed(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	world := hetznersim.NewWorld(layout(base, sim.Group{Name: workers, Max: 1, Size: 1}))
	world.SetDuration("delete_server", time.Hour)
	s := newScene(t, world)
	victim := s.Members(workers)[0]
	server := s.serve()
	s.cluster.RunScheduler(t)
	first := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{})
	stage.Await(t, func() error {
		if !slices.ContainsFunc(s.Wire.Requests(), func(r sim.Request) bool { return r.Method == http.MethodDelete }) {
			return errors.New("the deletion has not been sent")
		}
		return nil
	})

	first.Kill()
	s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--scale-down-unneeded-time=1h")
	stage.Await(t, func() error {
		if s.node(victim.Name).Spec.Unschedulable {
			return errors.New("the new autoscaler has not lifted the cordon")
		}
		return nil
	})
	s.addPodFor("late", corev1.LabelHostname, victim.Name)
	stage.Await(t, func() error {
		pod := must(s.cluster.Pods().Get(t.Context(), "late", metav1.GetOptions{}))(t)
		if pod.Spec.NodeName != "" {
			t.Fatalf("the pod was scheduled; the Node's taints are %v", s.node(victim.Name).Spec.Taints)
		}
		if len(pod.Status.Conditions) == 0 {
			return errors.New("the scheduler has not seen the pod")
		}
		return nil
	})
}

func TestAutoscalerDrainsAProtectedServerOnceAndAFrozenGroupNever(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(base, sim.Group{Name: workers, Max: 3, Size: 1}, sim.Group{Name: "frozen", Max: 3, Size: 1})))
	protected, frozen := s.Members(workers)[0], s.Members("frozen")[0]
	s.Protect(protected.ID)
	must(s.cluster.CoreV1().ConfigMaps(stage.Namespace).Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: kube.DefaultInstance + "." + journal.Name("group", "hetzner/frozen")},
		Data:       map[string]string{"journal": "damaged"},
	}, metav1.CreateOptions{}))(t)
	server := s.serve()
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--scale-down-delay-after-failure=0s", "--node-deletion-delay-timeout=1s")
	server.AwaitLine(`"reason":"DeletionFailed"`)
	time.Sleep(manyLoops)

	if once, never := drains(autoscaler, protected), drains(autoscaler, frozen); once != 1 || never != 0 {
		t.Errorf("the protected server was drained %d times, and the frozen group's %d times", once, never)
	}
	if spec := s.node(protected.Name).Spec; spec.Unschedulable || slices.ContainsFunc(spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule }) {
		t.Errorf("the Node is not back in service: %+v", spec)
	}
	s.awaitTidy()
	wantSmoothRun(t, autoscaler, server)
}
