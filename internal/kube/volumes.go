package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// stuckAfter is how long past its grace period a pod is taken to be stuck.
const stuckAfter = time.Minute

// DetachingVolumes returns, by Node, the PersistentVolumes that are still attached
// and that no remaining pod uses. The others would never be detached.
func (c *Cluster) DetachingVolumes(ctx context.Context, nodeNames []string) (map[string][]string, error) {
	attached := map[string][]string{}
	_, err := eachPage(ctx, c.client.volumeAttachments.List, func(page *storagev1.VolumeAttachmentList) {
		for _, a := range page.Items {
			if volume := a.Spec.Source.PersistentVolumeName; volume != nil && slices.Contains(nodeNames, a.Spec.NodeName) {
				attached[a.Spec.NodeName] = append(attached[a.Spec.NodeName], *volume)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	for node, volumes := range attached {
		inUse, err := c.volumesInUse(ctx, node)
		if err != nil {
			return nil, fmt.Errorf("reading the pods of Node %s: %w", node, err)
		}
		attached[node] = slices.DeleteFunc(volumes, func(volume string) bool { return inUse[volume] })
	}
	return attached, nil
}

// volumesInUse has the PersistentVolumes of the pods that the drain has left on a Node.
func (c *Cluster) volumesInUse(ctx context.Context, node string) (map[string]bool, error) {
	list := func(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
		options.FieldSelector = fields.OneTermEqualSelector("spec.nodeName", node).String()
		return c.client.pods(metav1.NamespaceAll).List(ctx, options)
	}
	var pods []corev1.Pod
	if _, err := eachPage(ctx, list, func(page *corev1.PodList) { pods = append(pods, page.Items...) }); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	inUse := map[string]bool{}
	for _, pod := range slices.DeleteFunc(pods, releasesVolumes) {
		for _, name := range claimsOf(pod) {
			claim, err := c.client.claims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			inUse[claim.Spec.VolumeName] = true
		}
	}
	return inUse, nil
}

// releasesVolumes reports whether a pod has ended, or is ending in good time.
func releasesVolumes(pod corev1.Pod) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	// The deletion timestamp is the end of the grace period.
	ending := pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) < stuckAfter
	return ended || ending
}

func claimsOf(pod corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	return names
}
