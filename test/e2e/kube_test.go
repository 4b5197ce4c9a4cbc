//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/daemon/engine"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/stage"
)

// TestKubernetesEdge runs package kube against the API server's own rules,
// each part with only the rights that it asks for.
func TestKubernetesEdge(t *testing.T) {
	t.Parallel()
	cluster := stage.BorrowCluster(t)
	for name, part := range map[string]struct {
		features kube.Features
		test     func(*testing.T, *stage.Cluster, *kube.Client)
	}{
		"journal":   {kube.Features{ConfigMapJournal: true}, journalWritesGoByVersion},
		"watch":     {kube.Features{}, theWatchReadsEveryPageAndFollows},
		"uncordon":  {kube.Features{Scaling: true}, onlyTheAutoscalersCordonIsLifted},
		"cordon":    {kube.Features{Scaling: true}, aCordonFromBeforeTheTaintStays},
		"marks":     {kube.Features{Scaling: true}, marksComeAndGoAndLeaveAPersonsAlone},
		"endpoints": {kube.Features{EarlyDetach: true}, endpointsAreReadByTheirConditions},
		"flags":     {kube.Features{Volumes: true}, theAutoscalersFlagsAreFound},
		"delete":    {kube.Features{DeleteNodes: true}, aNodesNamesakeIsNotDeleted},
		"services":  {kube.Features{AnnotateServices: true}, aServicesNamesakeIsNotAnnotated},
		"syncs":     {kube.Features{ReadServices: true, WatchServices: true}, onlyNewsOfLoadBalancersIsWatched},
		"optional":  {kube.Features{ReadServices: true}, theGuardsWatchesAreOptional},
		"events":    {kube.Features{}, eventsReachTheirObjects},
		"rights":    {kube.Features{ReadServices: true}, missingRightsAreNamed},
	} {
		t.Run(name, func(t *testing.T) {
			part.test(t, cluster, must(kube.Connect(kube.Config{Kubeconfig: cluster.Admit(t, name, part.features), Instance: name}))(t))
		})
	}
}

func journalWritesGoByVersion(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	ctx, store, configMaps := t.Context(), client.Journal(), cluster.CoreV1().ConfigMaps(stage.Namespace)
	conflicts := func(when, version string) {
		t.Helper()
		if _, err := store.Write(ctx, "book", []byte("lost"), version); !errors.Is(err, journal.ErrConflict) {
			t.Errorf("%s: got %v, want a conflict", when, err)
		}
	}
	if data, version, err := store.Read(ctx, "book"); data != nil || version != "" || err != nil {
		t.Errorf("a missing record reads as %q, %q, %v", data, version, err)
	}
	var version, previous string
	for _, content := range [][]byte{{0x1f, 0x8b}, bytes.Repeat([]byte("x"), 1<<20), []byte(`{"é":1}`)} {
		previous, version = version, must(store.Write(ctx, "book", content, version))(t)
		if data, read, err := store.Read(ctx, "book"); !bytes.Equal(data, content) || read != version || err != nil {
			t.Errorf("wrote %d bytes at %s, read %d at %s: %v", len(content), version, len(data), read, err)
		}
	}
	if got := must(configMaps.Get(ctx, "journal.book", metav1.GetOptions{}))(t); got.Data["journal"] != `{"é":1}` || got.BinaryData != nil {
		t.Errorf("text is not stored as text: %v", got)
	}
	conflicts("creating twice", "")
	conflicts("at an old version", previous)
	if _, err := store.Write(ctx, "book", make([]byte, 1<<20+1), version); err == nil || !strings.Contains(err.Error(), "a ConfigMap holds 1048576") {
		t.Errorf("past the size limit: %v", err)
	}
	check(t, configMaps.Delete(ctx, "journal.book", metav1.DeleteOptions{}))
	conflicts("after a deletion", version)
}

func addNode(t *testing.T, cluster *stage.Cluster, name string, spec corev1.NodeSpec) *machine.Node {
	t.Helper()
	node := stage.NodeOf(sim.Server{Name: name, IP: netip.MustParseAddr("10.0.0.1")}, netip.Prefix{})
	node.Spec = spec
	return &machine.Node{Name: name, UID: string(must(cluster.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}))(t).UID)}
}

func theWatchReadsEveryPageAndFollows(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	for i := range 120 {
		addNode(t, cluster, fmt.Sprint("paged-", i), corev1.NodeSpec{})
	}
	all := must(cluster.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items
	view := client.Cluster(nil)
	go view.Watch(t.Context())
	check(t, view.Synced(t.Context()))
	details := must(client.InspectNodes(t.Context()))(t)
	if n := len(must(view.CurrentNodes(t.Context()))(t).All()); n != len(all) || len(details) != n {
		t.Fatalf("%d Nodes watched and %d inspected, of %d", n, len(details), len(all))
	}
	if d := details[0]; d.MachineID != "cloned" || d.Capacity.Cpu().Value() != 2 || d.AllLabels[corev1.LabelHostname] != d.Name {
		t.Errorf("inspected %+v", d)
	}
	addNode(t, cluster, "late", corev1.NodeSpec{})
	check(t, cluster.CoreV1().Nodes().Delete(t.Context(), "paged-0", metav1.DeleteOptions{}))
	stage.Await(t, func() error {
		if nodes, err := view.Nodes(); err != nil || nodes.Named("late") == nil || nodes.Named("paged-0") != nil {
			return errors.Join(errors.New("the watch is behind"), err)
		}
		return nil
	})
}

func onlyTheAutoscalersCordonIsLifted(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	own := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	condemned := corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}, own}}
	drained := addNode(t, cluster, "drained", condemned)
	byHand := addNode(t, cluster, "by-hand", corev1.NodeSpec{Unschedulable: true})
	addNode(t, cluster, "namesake", condemned)
	for _, node := range []*machine.Node{drained, byHand, {Name: "namesake", UID: "earlier"}, {Name: "gone", UID: "gone"}} {
		check(t, client.Cluster(nil).Uncordon(t.Context(), node))
	}
	spec := func(name string) corev1.NodeSpec {
		return must(cluster.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{}))(t).Spec
	}
	if got := spec("drained"); got.Unschedulable || !slices.Equal(got.Taints, []corev1.Taint{own}) {
		t.Errorf("the drained Node has %v", got)
	}
	if !spec("by-hand").Unschedulable || !spec("namesake").Unschedulable {
		t.Error("someone else's cordon was lifted")
	}
}

func aNodesNamesakeIsNotDeleted(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	node := addNode(t, cluster, "doomed", corev1.NodeSpec{})
	for _, step := range []struct {
		uid  string
		gone bool
	}{{"earlier", false}, {"", false}, {node.UID, true}, {node.UID, true}} {
		check(t, client.Cluster(nil).DeleteNode(t.Context(), &machine.Node{Name: node.Name, UID: step.uid}))
		if _, err := cluster.CoreV1().Nodes().Get(t.Context(), node.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) != step.gone {
			t.Errorf("after deleting UID %q: %v", step.uid, err)
		}
	}
}

func aServicesNamesakeIsNotAnnotated(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	ctx := t.Context()
	var view engine.Cluster = client.Cluster(nil)
	add := func(name string, kind corev1.ServiceType) {
		cluster.AddService(t, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: 80}}}})
	}
	add("inner", corev1.ServiceTypeClusterIP)
	add("web", corev1.ServiceTypeLoadBalancer)
	services := must(view.Services(ctx))(t)
	if len(services) != 1 || services[0].Name != "web" {
		t.Fatalf("got %v", services)
	}
	check(t, view.Annotate(ctx, services[0], "example.com/a", `"1"`))
	if got := must(view.Service(ctx, "default", "web"))(t).Annotations; got["example.com/a"] != `"1"` {
		t.Errorf("annotations are %v", got)
	}
	check(t, cluster.CoreV1().Services("default").Delete(ctx, "web", metav1.DeleteOptions{}))
	if got := must(view.Service(ctx, "default", "web"))(t); got != nil {
		t.Errorf("a deleted Service reads as %v", got)
	}
	add("web", corev1.ServiceTypeLoadBalancer)
	if view.Annotate(ctx, services[0], "example.com/a", "2") == nil {
		t.Error("a namesake was annotated")
	}
}

func eventsReachTheirObjects(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	emit := client.Events(t.Context())
	emit(event.Event{Reason: event.GroupFrozen, Warning: true, Cloud: "linode", Group: "g", Message: "m"})
	emit(event.Event{Reason: event.MachineDeleted, Message: "m", Object: event.Object{Kind: "Node", Name: "n"}})
	emit(event.Event{Reason: event.BalancerNudged, Cloud: "linode", Message: "m", Object: event.Object{Kind: "Service", Namespace: "kube-public", Name: "web"}})
	want := []string{"default Node/n Normal MachineDeleted m", "kube-public Service/web Normal LoadBalancerResyncRequested linode: m", "kube-system Lease/events Warning GroupFrozen Group g: m"}
	stage.Await(t, func() error {
		var got []string
		for _, e := range must(cluster.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=events"}))(t).Items {
			got = append(got, fmt.Sprintf("%s %s/%s %s %s %s", e.Namespace, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Type, e.Reason, e.Message))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the Events are %q", got)
		}
		return nil
	})
}

func missingRightsAreNamed(t *testing.T, _ *stage.Cluster, client *kube.Client) {
	for features, want := range map[kube.Features]string{
		{ReadServices: true}:                        "[]",
		{AnnotateServices: true, DeleteNodes: true}: "[delete nodes patch services]",
		{ConfigMapJournal: true}:                    "[get configmaps in namespace kube-system create configmaps in namespace kube-system update configmaps in namespace kube-system]",
	} {
		if got := fmt.Sprint(must(client.MissingRights(t.Context(), features))(t)); got != want {
			t.Errorf("%+v lacks %s, want %s", features, got, want)
		}
	}
}
