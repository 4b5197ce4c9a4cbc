package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// AutoscalerArgs returns the command line of an autoscaler that calls an external
// provider. It looks in tidyscale's namespace and in kube-system, and is nil if there is none.
func (c *Client) AutoscalerArgs(ctx context.Context) (args []string, err error) {
	for _, namespace := range slices.Compact([]string{c.namespace, defaultNamespace}) {
		_, err := eachPage(ctx, c.pods(namespace).List, func(page *corev1.PodList) {
			for _, pod := range page.Items {
				if found := autoscalerArgs(pod); found != nil {
					args = found
				}
			}
		})
		if err != nil {
			return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
		}
		if args != nil {
			break
		}
	}
	return args, nil
}

func autoscalerArgs(pod corev1.Pod) []string {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	for _, container := range pod.Spec.Containers {
		args := slices.Concat(container.Command, container.Args)
		line := strings.ReplaceAll(strings.Join(args, " "), "=", " ")
		if strings.Contains(line, "--cloud-provider externalgrpc") {
			return args
		}
	}
	return nil
}
