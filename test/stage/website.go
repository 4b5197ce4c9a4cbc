package stage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// SlowRequest is how long a pod takes over one.
const SlowRequest = 2 * time.Second

// Website is the World's Service, with one pod on each Node and HAProxy in front.
// Each Node is a listener on a loopback address of its own, which does what
// kube-proxy does. A pod that is evicted finishes its requests and takes no more. A
// machine that is deleted takes all of its connections with it.
type Website struct {
	cluster *Cluster
	world   sim.World
	local   bool
	proxy   haproxy
	nodes   []*webNode
}

type webNode struct {
	sim.Server
	listener *http.Server
	// dead is closed when the machine has gone.
	dead chan struct{}
	kill func()
	// isBackend is what HAProxy was last told.
	isBackend bool

	evicted  atomic.Bool
	inFlight atomic.Int32
}

// WebPod is the name of a Node's pod.
func WebPod(server sim.Server) string { return "web-" + server.ID }

// RunWebsite serves until the test ends, on the machines that exist now. It needs
// [Cluster.RunScheduler].
func (c *Cluster) RunWebsite(t testing.TB, world sim.World, policy corev1.ServiceExternalTrafficPolicy) *Website {
	w := &Website{cluster: c, world: world, local: policy == corev1.ServiceExternalTrafficPolicyLocal}
	addresses := map[string]string{}
	for i, server := range world.Servers() {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.1.%d:0", i+1))
		must(t, err)
		n := &webNode{Server: server, dead: make(chan struct{})}
		n.listener = &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { w.serve(n, r) })}
		n.kill = sync.OnceFunc(func() {
			close(n.dead)
			_ = n.listener.Close()
		})
		t.Cleanup(n.kill)
		go func() { _ = n.listener.Serve(listener) }()
		w.nodes, addresses[n.ID] = append(w.nodes, n), listener.Addr().String()

		pod := NewPod(WebPod(server), "50m")
		pod.Spec.NodeName, pod.Finalizers = server.Name, []string{"example.com/open-requests"}
		_, err = c.Pods().Create(t.Context(), pod, metav1.CreateOptions{})
		must(t, err)
	}
	w.proxy = runHAProxy(t, world.Section(), addresses)
	_, err := c.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Create(t.Context(), w.endpoints(), metav1.CreateOptions{})
	must(t, errors.Join(err, w.followCloud(t.Context())))
	repeat(t, "load balancer", w.followCloud)
	repeat(t, "pods", w.followPods)
	return w
}

// serve answers a request that has reached a Node's port.
func (w *Website) serve(entry *webNode, r *http.Request) {
	pods := []*webNode{entry}
	if !w.local {
		pods = slices.Clone(w.nodes)
	}
	pods = slices.DeleteFunc(pods, func(n *webNode) bool { return n.evicted.Load() })
	if len(pods) == 0 {
		panic(http.ErrAbortHandler)
	}
	pod := pods[rand.IntN(len(pods))]
	pod.inFlight.Add(1)
	defer pod.inFlight.Add(-1)
	if r.URL.Path != "/slow" {
		return
	}
	select {
	case <-time.After(SlowRequest):
	case <-pod.dead:
		panic(http.ErrAbortHandler)
	}
}

func (w *Website) followCloud(context.Context) error {
	servers, backends := w.world.Servers(), w.world.Backends()
	for _, n := range w.nodes {
		isBackend := slices.ContainsFunc(backends, func(b sim.Backend) bool { return b.Reaches(n.Server) })
		if isBackend != n.isBackend {
			if err := w.proxy.setBackend(n.ID, isBackend); err != nil {
				return err
			}
			n.isBackend = isBackend
		}
		if !slices.ContainsFunc(servers, func(s sim.Server) bool { return s.ID == n.ID }) {
			n.kill()
		}
	}
	return nil
}

func (w *Website) followPods(ctx context.Context) error {
	pods, err := w.cluster.Pods().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		i := slices.IndexFunc(w.nodes, func(n *webNode) bool { return WebPod(n.Server) == pod.Name })
		switch {
		case i < 0 || pod.DeletionTimestamp == nil:
		case !w.nodes[i].evicted.Swap(true):
			_, err = w.cluster.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Update(ctx, w.endpoints(), metav1.UpdateOptions{})
		case w.nodes[i].inFlight.Load() == 0:
			_, err = w.cluster.Pods().Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Website) endpoints() *discoveryv1.EndpointSlice {
	name := w.world.Service().Name
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for i, n := range w.nodes {
		if !n.evicted.Load() {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{fmt.Sprintf("10.42.%d.2", i)}, NodeName: &n.Name})
		}
	}
	return slice
}

// Visit sends 50 requests a second, a third of them slow, while during runs. Each
// has a connection of its own, and none is tried again.
func (w *Website) Visit(during func()) (sent, failed int) {
	client := &http.Client{Transport: &http.Transport{DialContext: w.proxy.dial, DisableKeepAlives: true}, Timeout: time.Minute}
	var (
		failures atomic.Int32
		visitors sync.WaitGroup
	)
	visit := func() {
		reply, err := client.Get("http://web" + []string{"/", "/", "/slow"}[rand.IntN(3)])
		if err != nil {
			failures.Add(1)
			return
		}
		_ = reply.Body.Close()
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	visitors.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			sent++
			visitors.Go(visit)
		}
	})
	during()
	stop()
	visitors.Wait()
	return sent, int(failures.Load())
}
