//go:build e2e

package e2e

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/test/stage"
)

const (
	cordon          = `{"spec":{"unschedulable":true}}`
	autoscalerTaint = `{"spec":{"unschedulable":true,"taints":[{"key":"ToBeDeletedByClusterAutoscaler","effect":"NoSchedule"}]}}`
)

func patchNode(t *testing.T, cluster *stage.Cluster, name, manager, patch string) {
	t.Helper()
	must(cluster.CoreV1().Nodes().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}))(t)
}

func aCordonFromBeforeTheTaintStays(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	view := client.Cluster(nil)
	unseen, seen := addNode(t, cluster, "cordoned-unseen", corev1.NodeSpec{}), addNode(t, cluster, "cordoned-seen", corev1.NodeSpec{})
	patchNode(t, cluster, unseen.Name, "kubectl", cordon)
	patchNode(t, cluster, unseen.Name, "cluster-autoscaler", autoscalerTaint)
	patchNode(t, cluster, seen.Name, "kured", cordon)
	go view.Watch(t.Context())
	check(t, view.Synced(t.Context()))
	patchNode(t, cluster, seen.Name, "cluster-autoscaler", autoscalerTaint)
	stage.Await(t, func() error {
		if nodes, _ := view.Nodes(); !nodes.Named(seen.Name).Condemned {
			return errors.New("the watch is behind")
		}
		return nil
	})

	check(t, errors.Join(view.Uncordon(t.Context(), unseen), view.Uncordon(t.Context(), seen)))
	for _, name := range []string{unseen.Name, seen.Name} {
		if spec := must(cluster.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{}))(t).Spec; !spec.Unschedulable || len(spec.Taints) > 0 {
			t.Errorf("%s has %+v", name, spec)
		}
	}
}

func marksComeAndGoAndLeaveAPersonsAlone(t *testing.T, cluster *stage.Cluster, client *kube.Client) {
	ctx, view := t.Context(), client.Cluster(nil)
	own := corev1.NodeSpec{Taints: []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}}
	plain, kept := addNode(t, cluster, "plain", own), addNode(t, cluster, "kept", own)
	patchNode(t, cluster, kept.Name, "kubectl", `{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"true"}}}`)
	read := func(name string) *corev1.Node {
		return must(cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}))(t)
	}
	persons := read(kept.Name).Annotations

	check(t, errors.Join(view.SetDeleting(ctx, plain, true), view.Spare(ctx, plain, time.Now()), view.Spare(ctx, kept, time.Now())))
	if got := read(plain.Name); len(got.Spec.Taints) != 2 || len(got.Annotations) != 2 {
		t.Errorf("marked, it has %v and %v", got.Spec.Taints, got.Annotations)
	}
	check(t, errors.Join(view.SetDeleting(ctx, plain, false), view.Spare(ctx, plain, time.Time{}), view.Spare(ctx, kept, time.Time{})))
	if got := read(plain.Name); !slices.Equal(got.Spec.Taints, own.Taints) || len(got.Annotations) != 0 {
		t.Errorf("unmarked, it has %v and %v", got.Spec.Taints, got.Annotations)
	}
	if got := read(kept.Name).Annotations; !maps.Equal(got, persons) {
		t.Errorf("a person's annotation became %v", got)
	}
}
