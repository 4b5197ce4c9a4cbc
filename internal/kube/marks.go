package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// deletingTaint has the prefix that the autoscaler leaves out of its templates.
	deletingTaint     = "status-taint.cluster-autoscaler.kubernetes.io/tidyscale-deleting"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// sparedUntil shows that scaleDownDisabled is tidyscale's, and when it goes.
	sparedUntil = "tidyscale.io/scale-down-disabled-until"
)

func isDeleting(t corev1.Taint) bool { return t.Key == deletingTaint }

// nodePatch is a JSON merge patch. An update would drop fields newer than this client.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
		// In both, a nil value removes the key.
		Labels      map[string]*string `json:"labels,omitempty"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool           `json:"unschedulable,omitempty"`
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
	} `json:"spec,omitzero"`
}

// patchNode lets edit fill in a patch of that very Node, and sends it if edit
// returns true. A Node that is gone or replaced is success.
func (c *Cluster) patchNode(ctx context.Context, doing string, node *machine.Node, edit func(live *corev1.Node, patch *nodePatch) bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := c.client.nodes.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil || string(live.UID) != node.UID {
			return err
		}
		var patch nodePatch
		patch.Metadata.ResourceVersion = live.ResourceVersion
		if !edit(live, &patch) {
			return nil
		}
		body, err := json.Marshal(patch)
		if err == nil {
			_, err = c.client.nodes.Patch(ctx, node.Name, types.MergePatchType, body, metav1.PatchOptions{})
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s Node %s: %w", doing, node.Name, err)
	}
	return nil
}

// Uncordon lifts the autoscaler's taint and cordon. A person's cordon stays.
func (c *Cluster) Uncordon(ctx context.Context, node *machine.Node) error {
	return c.patchNode(ctx, "uncordoning", node, func(live *corev1.Node, patch *nodePatch) bool {
		// Without the taint, any cordon is a person's.
		if !slices.ContainsFunc(live.Spec.Taints, isToBeDeleted) {
			return false
		}
		patch.Spec.Taints = new(slices.DeleteFunc(live.Spec.Taints, isToBeDeleted))
		if !c.cordonedByPerson(live) {
			patch.Spec.Unschedulable = new(false)
		}
		return true
	})
}

// cordonedByPerson goes by the watch, which saw the cordon come before the taint.
// If tidyscale has restarted since, the API server still knows kubectl's fields.
func (c *Cluster) cordonedByPerson(live *corev1.Node) bool {
	nodes, _ := c.Nodes()
	if watched := nodes.Named(live.Name); watched != nil && watched.CordonedFirst {
		return true
	}
	return slices.ContainsFunc(live.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		ownsCordon := entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:unschedulable"`))
		return ownsCordon && strings.HasPrefix(entry.Manager, "kubectl")
	})
}

// SetDeleting adds or lifts the taint that keeps pods off a machine that is being destroyed.
func (c *Cluster) SetDeleting(ctx context.Context, node *machine.Node, deleting bool) error {
	return c.patchNode(ctx, "changing the taints of", node, func(live *corev1.Node, patch *nodePatch) bool {
		if slices.ContainsFunc(live.Spec.Taints, isDeleting) == deleting {
			return false
		}
		taints := slices.DeleteFunc(live.Spec.Taints, isDeleting)
		if deleting {
			taints = append(taints, corev1.Taint{Key: deletingTaint, Effect: corev1.TaintEffectNoSchedule})
		}
		patch.Spec.Taints = &taints
		return true
	})
}

// Spare keeps the autoscaler from removing a Node. The zero time ends that. An
// annotation that a person set is left alone.
func (c *Cluster) Spare(ctx context.Context, node *machine.Node, until time.Time) error {
	return c.patchNode(ctx, "annotating", node, func(live *corev1.Node, patch *nodePatch) bool {
		_, ours := live.Annotations[sparedUntil]
		if until.IsZero() {
			patch.Metadata.Annotations = map[string]*string{scaleDownDisabled: nil, sparedUntil: nil}
			return ours
		}
		patch.Metadata.Annotations = map[string]*string{scaleDownDisabled: new("true"), sparedUntil: new(until.UTC().Format(time.RFC3339))}
		return ours || live.Annotations[scaleDownDisabled] != "true"
	})
}

// SetDetachment makes the labels of a Node that is out of its load balancers fit.
func (c *Cluster) SetDetachment(ctx context.Context, node *machine.Node, wanted machine.Detachment) error {
	return c.patchNode(ctx, "labelling", node, func(live *corev1.Node, patch *nodePatch) bool {
		patch.Metadata.Labels = wanted.Edits(machine.PackLabels(live.Labels))
		return len(patch.Metadata.Labels) > 0
	})
}
