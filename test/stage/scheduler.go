package stage

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Pods are those of the default namespace, which the scheduler looks after.
func (c *Cluster) Pods() typedcorev1.PodInterface { return c.CoreV1().Pods(metav1.NamespaceDefault) }

// NewPod returns a pod that asks for CPU, and that the autoscaler may evict.
func NewPod(name, cpu string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "work", Image: "never-pulled",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}}},
	}
}

// RunScheduler takes pods through their life until the test ends: it binds one
// by CPU and node selector or marks it unschedulable, and starts and stops it
// as a kubelet would.
func (c *Cluster) RunScheduler(t testing.TB) { repeat(t, "scheduler", c.schedule) }

func (c *Cluster) schedule(ctx context.Context) error {
	nodes, nodesErr := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	pods, podsErr := c.Pods().List(ctx, metav1.ListOptions{})
	if err := errors.Join(nodesErr, podsErr); err != nil {
		return err
	}
	used := map[string]int64{}
	for _, pod := range pods.Items {
		used[pod.Spec.NodeName] += milliCPU(&pod)
	}
	var errs []error
	for _, pod := range pods.Items {
		switch {
		case pod.DeletionTimestamp != nil:
			errs = append(errs, c.Pods().Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
		case pod.Spec.NodeName == "":
			errs = append(errs, c.place(ctx, &pod, nodes.Items, used))
		case pod.Status.Phase != corev1.PodRunning:
			pod.Status.Phase = corev1.PodRunning
			_, err := c.Pods().UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (c *Cluster) place(ctx context.Context, pod *corev1.Pod, nodes []corev1.Node, used map[string]int64) error {
	for _, node := range nodes {
		closed := node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
		selected := labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels))
		if !closed && selected && used[node.Name]+milliCPU(pod) <= node.Status.Allocatable.Cpu().MilliValue() {
			used[node.Name] += milliCPU(pod)
			return c.Pods().Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node.Name}}, metav1.CreateOptions{})
		}
	}
	if len(pod.Status.Conditions) > 0 {
		return nil
	}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	_, err := c.Pods().UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func milliCPU(pod *corev1.Pod) (sum int64) {
	for _, container := range pod.Spec.Containers {
		sum += container.Resources.Requests.Cpu().MilliValue()
	}
	return sum
}
