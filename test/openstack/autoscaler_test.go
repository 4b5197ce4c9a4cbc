//go:build openstack

package openstack_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/pki"
	"github.com/tidyscale/tidyscale/test/stage"
)

func TestMain(m *testing.M) {
	if os.Getenv("CLUSTER_AUTOSCALER") == "" {
		os.Exit(m.Run())
	}
	os.Exit(stage.Main(m))
}

// novaFleet is the project's servers, for the stand-in kubelets.
type novaFleet struct {
	cloud *testCloud
	// joins picks some of them by name. Nil picks all.
	joins func(name string) bool

	last []sim.Server
	due  time.Time
}

func (f *novaFleet) Servers() []sim.Server {
	if time.Now().Before(f.due) {
		return f.last
	}
	defer func() { f.due = time.Now().Add(2 * time.Second) }()
	nova, err := f.cloud.Client.Compute(context.Background())
	if err != nil {
		return f.last
	}
	var reply struct {
		Servers []struct {
			server
			Addresses map[string][]struct{ Addr netip.Addr }
		}
	}
	if _, err := nova.Get(context.Background(), nova.ServiceURL("servers", "detail"), &reply, nil); err != nil { //nolint:bodyclose // The SDK closes it.
		return f.last
	}
	f.last = nil
	for _, s := range reply.Servers {
		// Magnum names the network after the cluster.
		addresses := s.Addresses[cluster]
		if len(addresses) == 0 || (f.joins != nil && !f.joins(s.Name)) {
			continue
		}
		f.last = append(f.last, sim.Server{
			ID: s.ID, Name: s.Name, ProviderID: s.ref().ProviderID, SystemUUID: strings.ToUpper(s.ID), IP: addresses[0].Addr, Running: true,
		})
	}
	return f.last
}

func TestTheRealAutoscalerGrowsAGroupFromZeroAndRemovesTheIdleNode(t *testing.T) {
	stage.NeedAutoscaler(t)
	scenario(t, func(t *testing.T, c *testCloud) {
		g := c.prepare(t, extra, 0)
		kubernetes := stage.NewCluster(t)
		kubernetes.RunKubelets(t, &novaFleet{cloud: c, joins: func(name string) bool {
			return strings.HasPrefix(name, g.stackName+"-node-") || strings.Contains(name, "-master-")
		}})
		kubernetes.RunScheduler(t)
		tidyscale := stage.Serve(t, nil,
			"--cloud-provider=magnum", "--cluster-name="+cluster, "--nodes=0:5:"+extra, "--cloud-config="+writeFile(t, c.trust),
			"--kubeconfig="+kubernetes.Admit(t, kube.DefaultInstance, stage.Scaling))

		// Each pod fills a node, and the master takes one.
		for i := range 4 {
			must(kubernetes.Pods().Create(t.Context(), stage.NewPod(fmt.Sprint(i), "1500m"), metav1.CreateOptions{}))(t)
		}
		kubernetes.RunAutoscaler(t, tidyscale.GRPC, pki.Identity{})
		var pods []corev1.Pod
		eventually(t, "every pod runs", func() bool {
			pods = must(kubernetes.Pods().List(t.Context(), metav1.ListOptions{}))(t).Items
			return !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.Status.Phase != corev1.PodRunning })
		})
		g.awaitCount(3)
		servers := g.servers()
		vacate := func(s server) {
			pod := pods[slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == s.Name })]
			check(t, kubernetes.Pods().Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
		}

		vacate(servers[1])
		g.awaitCount(2)
		g.wantServers(servers[0], servers[2])

		vacate(servers[0])
		vacate(servers[2])
		g.awaitCount(0)
		if len(g.seen) != 3 {
			t.Errorf("the group has had the servers %v", g.seen)
		}
	})
}
