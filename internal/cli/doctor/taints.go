package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/kube"
)

// passingTaints begin the keys of taints that controllers set for a while.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
}

func (e *exam) compareTaints(check string, promised []corev1.Taint, n kube.NodeDetail) {
	for _, taint := range without(n.Taints, promised) {
		if !slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) {
			e.warn(check, fmt.Sprintf("lacks the taint %s of Node %s", taint.ToString(), n.Name),
				"Add it to the group's taints, or the group grows for pods that can't run on it.")
		}
	}
	for _, taint := range without(promised, n.Taints) {
		e.warn(check, fmt.Sprintf("has the taint %s, and Node %s doesn't", taint.ToString(), n.Name),
			"Give the taint to the kubelet with --register-with-taints, or remove it from the group's taints.")
	}
}

func without(taints, others []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool {
		return slices.ContainsFunc(others, func(o corev1.Taint) bool { return o.MatchTaint(&t) && o.Value == t.Value })
	})
}
