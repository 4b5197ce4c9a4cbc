package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	goruntime "runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
)

// busyNode is a Node as a kubelet with a full image list reports it: 15 kB.
func busyNode(i int) corev1.Node {
	name, uuid := fmt.Sprintf("workers-%016x", i), fmt.Sprintf("%08x-1111-2222-3333-444444444444", i)
	resources := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("7751Mi"), "pods": resource.MustParse("110")}
	n := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(uuid), Labels: map[string]string{corev1.LabelHostname: name}, Annotations: map[string]string{"kept": uuid}},
		Spec:       corev1.NodeSpec{ProviderID: "openstack:///" + uuid, PodCIDRs: []string{fmt.Sprintf("10.%d.%d.0/24", i/256, i%256)}},
		Status: corev1.NodeStatus{
			Capacity: resources, Allocatable: resources, NodeInfo: corev1.NodeSystemInfo{SystemUUID: uuid}, Conditions: make([]corev1.NodeCondition, 5),
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.4"}, {Type: corev1.NodeExternalIP, Address: "192.0.2.4"}},
		},
	}
	for _, key := range strings.Split("abcdefghijklmno", "") {
		n.Labels["topology.kubernetes.io/label-"+key] = "some-value"
		n.Annotations["node.alpha.kubernetes.io/"+key] = uuid
	}
	for range 50 {
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{imageByDigest, imageByDigest[:50]}, SizeBytes: 1 << 28})
	}
	for range 5 {
		n.ManagedFields = append(n.ManagedFields, metav1.ManagedFieldsEntry{Manager: "kubelet", FieldsV1: managed})
	}
	return n
}

var (
	imageByDigest = "registry.example.com/team/application@sha256:" + strings.Repeat("0", 64)
	managed       = metav1.NewFieldsV1(`{"f:` + strings.Repeat("x", 900) + `":{}}`)
)

// Whole Nodes would take 148 MiB on the wire alone. The peak includes this
// test's own server, and the room that the collector leaves.
func TestTenThousandNodesTakeLittleMemory(t *testing.T) {
	// The peak depends on this, which the environment may have set.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	const count, keptLimit, peakLimit = 10_000, 16 << 20, 48 << 20
	heap := func() (stats goruntime.MemStats) {
		goruntime.ReadMemStats(&stats)
		return stats
	}
	var peak atomic.Uint64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The heap may grow to NextGC between two samples.
		stats := heap()
		peak.Store(max(peak.Load(), stats.HeapInuse, stats.NextGC))
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
		if r.FormValue("watch") != "" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		first, _ := strconv.Atoi(r.FormValue("continue"))
		size, _ := strconv.Atoi(r.FormValue("limit"))
		page := &corev1.NodeList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
		for i := range size {
			page.Items = append(page.Items, busyNode(first+i))
		}
		if first+size < count {
			page.Continue = strconv.Itoa(first + size)
		}
		_ = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(page, w)
	}))
	defer api.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	cluster := must(Connect(Config{Kubeconfig: kubeconfig(t, api.URL, "")}))(t).Cluster([]string{"kept"})
	goruntime.GC()
	before := heap().HeapAlloc
	go cluster.Watch(ctx)
	if err := cluster.Synced(ctx); err != nil {
		t.Fatal(err)
	}
	goruntime.GC()
	kept := heap().HeapAlloc - before
	t.Logf("%d Nodes of %d bytes: %.1f MiB kept, %.1f MiB at the peak", count, new(busyNode(0)).Size(), float64(kept)/(1<<20), float64(peak.Load()-before)/(1<<20))
	if n := len(must(cluster.Nodes())(t).All()); n != count || kept > keptLimit || peak.Load()-before > peakLimit {
		t.Errorf("got %d Nodes; want all, within %d bytes kept and %d at the peak", n, keptLimit, peakLimit)
	}
}

func kubeconfig(t *testing.T, url, namespace string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c, namespace: %q}}], clusters: [{name: c, cluster: {server: %q}}]}", namespace, url)
	if err := os.WriteFile(path, []byte("# A test's cluster.\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
