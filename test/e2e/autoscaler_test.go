//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/pki"
	"github.com/tidyscale/tidyscale/test/stage"
)

// base is a node that always stays, as a real cluster has.
var base = sim.Group{Name: "base", Min: 1, Max: 1, Size: 1}

// addPods makes pods that each fill a node, named "0", "1" and so on.
func (s *scene) addPods(count int) {
	s.cluster.RunScheduler(s.t)
	for i := range count {
		must(s.cluster.Pods().Create(s.t.Context(), stage.NewPod(fmt.Sprint(i), "1500m"), metav1.CreateOptions{}))(s.t)
	}
}

// awaitPods waits until every pod runs, and returns their names by Node.
func (s *scene) awaitPods() map[string]string {
	s.t.Helper()
	byNode := map[string]string{}
	stage.Await(s.t, func() error {
		for _, pod := range must(s.cluster.Pods().List(s.t.Context(), metav1.ListOptions{}))(s.t).Items {
			if pod.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("pod %s is %s", pod.Name, pod.Status.Phase)
			}
			byNode[pod.Spec.NodeName] = pod.Name
		}
		return nil
	})
	return byNode
}

func wantSmoothRun(t *testing.T, autoscaler *stage.Process, server *stage.Server) {
	t.Helper()
	if !autoscaler.Alive() {
		t.Error("the autoscaler has exited")
	}
	// Unavailable is the answer while the Lease is being taken.
	for line := range strings.Lines(server.Output()) {
		if strings.Contains(line, "Refused a call") && !strings.Contains(line, `"code":"Unavailable"`) {
			t.Errorf("tidyscale refused the autoscaler: %s", line)
		}
	}
}

func TestAutoscalerGrowsAGroupAndRemovesTheDrainedNode(t *testing.T) {
	stage.NeedAutoscaler(t)
	onEachCloud(t, func(t *testing.T, cloud string) {
		group := sim.Group{Name: workers, Max: 6}
		if cloud == "linode" {
			group = oneWorker // A standard LKE pool can't be empty.
		}
		s := newScene(t, worlds[cloud](layout(base, group)))
		server := s.serve()
		s.addPods(4)
		autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{})
		podOn := s.awaitPods()
		members := s.awaitWorkers(server, 3)

		// The middle node is left with a small pod, which has to be evicted.
		small := stage.NewPod("small", "50m")
		small.Spec.NodeName = members[1].Name
		must(s.cluster.Pods().Create(t.Context(), small, metav1.CreateOptions{}))(t)
		check(t, s.cluster.Pods().Delete(t.Context(), podOn[members[1].Name], metav1.DeleteOptions{}))
		s.awaitWorkers(server, 2)
		if _, err := s.cluster.Pods().Get(t.Context(), small.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			t.Errorf("the node went without a drain: %v", err)
		}
		s.awaitTidy()
		s.wantHistory(4, members[1])

		for _, member := range []sim.Server{members[0], members[2]} {
			check(t, s.cluster.Pods().Delete(t.Context(), podOn[member.Name], metav1.DeleteOptions{}))
		}
		left := s.awaitWorkers(server, group.Min)
		s.awaitTidy()
		s.wantHistory(4, slices.DeleteFunc(members, func(m sim.Server) bool { return len(left) > 0 && m.ID == left[0].ID })...)
		wantSmoothRun(t, autoscaler, server)
	})
}

func TestAutoscalerPicksTheCheapestGroupByPrice(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	groups := []sim.Group{base}
	for _, name := range []string{"dear-a", "dear-b", workers, "x-dear"} {
		groups = append(groups, sim.Group{Name: name, Max: 3})
	}
	s := newScene(t, worlds["hetzner"](layout(groups...)))
	for i, group := range groups {
		if strings.Contains(group.Name, "dear") {
			s.Account.(*hetzner.Settings).Groups[i].Type = "cpx22" // The same size at twice the price.
		}
	}
	server := s.serve()
	s.addPods(3)
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--expander=price")
	s.awaitPods()
	s.wantHistory(3)
	if n := len(s.Members(workers)); n != 2 {
		t.Errorf("the cheapest group got %d of the 2 new machines", n)
	}
	wantSmoothRun(t, autoscaler, server)
}

func TestAutoscalerTurnsToAnotherGroupWhenOneIsSoldOut(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	cheap := stage.NewCloud(t, worlds["hetzner"](layout(sim.Group{Name: "cheap", Max: 3})))
	cheap.SoldOut(true)
	s := newScene(t, worlds["magnum"](layout(base, sim.Group{Name: workers, Max: 3})), cheap)
	for i := range 2 {
		s.Account.(*openstack.Settings).Magnum.Groups[i].HourlyPrice = 1
	}
	config, env := stage.Configure(t, nil, s.Cloud, cheap)
	server := s.serveWith(env, "--config="+config)
	s.addPods(2)
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--expander=price")
	s.awaitPods()
	s.awaitWorkers(server, 1)
	server.AwaitLine("resource_unavailable")
	stage.Await(t, func() error {
		if status := server.Get("/status"); strings.Contains(status, `"failure"`) {
			return fmt.Errorf("the failed instance is still there: %s", status)
		}
		return nil
	})
	s.wantHistory(2)
	wantSmoothRun(t, autoscaler, server)
}

// The autoscaler's own flag says an hour, so the node goes in time only if the
// override is read in this autoscaler's era of the wire.
func TestAutoscalerHeedsAGroupsOverrides(t *testing.T) {
	stage.NeedAutoscaler(t)
	t.Parallel()
	s := newScene(t, worlds["hetzner"](layout(base, sim.Group{Name: workers, Max: 3, Size: 1})))
	s.Account.(*hetzner.Settings).Groups[1].Autoscaler.ScaleDownUnneededTime = new(2 * time.Second)
	idle := s.Members(workers)
	server := s.serve()
	autoscaler := s.cluster.RunAutoscaler(t, server.GRPC, pki.Identity{}, "--scale-down-unneeded-time=1h")
	s.AwaitSize(t, workers, 0)
	s.wantHistory(2, idle...)
	wantSmoothRun(t, autoscaler, server)
}
