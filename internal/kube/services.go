package kube

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Services reads all Services of type LoadBalancer.
func (c *Cluster) Services(ctx context.Context) ([]*corev1.Service, error) {
	var services []*corev1.Service
	_, err := eachPage(ctx, c.client.services(metav1.NamespaceAll).List, func(page *corev1.ServiceList) {
		for _, service := range page.Items {
			// The API server can select by type only from 1.31.
			if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
				service.ManagedFields = nil
				services = append(services, &service)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing Services: %w", err)
	}
	return services, nil
}

// Service reads one Service. It is nil if there is none.
func (c *Cluster) Service(ctx context.Context, namespace, name string) (*corev1.Service, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	service, err := c.client.services(namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading Service %s/%s: %w", namespace, name, err)
	}
	return service, nil
}

// Annotate sets one annotation on that very Service.
func (c *Cluster) Annotate(ctx context.Context, service *corev1.Service, key, value string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A UID can't be changed, so the patch fails on a namesake.
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": service.UID, "annotations": map[string]string{key: value}}})
	if err == nil {
		_, err = c.client.services(service.Namespace).Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("annotating Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	return nil
}

// WatchServices calls changed with each Service of type LoadBalancer that is
// created or changed from now on. It returns when ctx ends or the watch breaks.
func (c *Cluster) WatchServices(ctx context.Context, changed func(*corev1.Service)) error {
	return followFromNow(ctx, c.client.services(metav1.NamespaceAll), "", func(service *corev1.Service) {
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			changed(service)
		}
	})
}

// WatchSyncs calls reported with each Event that the service controller of a
// cloud controller manager writes from now on. It returns when ctx ends or the
// watch breaks.
func (c *Cluster) WatchSyncs(ctx context.Context, reported func(*corev1.Event)) error {
	return followFromNow(ctx, c.client.events(metav1.NamespaceAll), "involvedObject.kind=Service,source=service-controller", reported)
}

// followFromNow keeps no object in memory, and leaves out deletions.
func followFromNow[T metav1.Object, List metav1.ListInterface](ctx context.Context, objects collection[T, List], fieldSelector string, changed func(T)) error {
	// A watch with no version would begin by replaying every object.
	listCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	now, err := objects.List(listCtx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	f := follower[T]{watch: objects.Watch, fieldSelector: fieldSelector, apply: func(change watch.EventType, object T) {
		if change != watch.Deleted {
			changed(object)
		}
	}}
	return f.follow(ctx, now.GetResourceVersion())
}
