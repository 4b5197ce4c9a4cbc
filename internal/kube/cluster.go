package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Cluster is the engine's view of Kubernetes. Its Nodes are stale until
// [Cluster.Watch] runs.
type Cluster struct {
	client      *Client
	annotations []string
	nodes       *nodeSet
}

// Cluster returns a view that keeps the given annotations of each Node.
func (c *Client) Cluster(annotations []string) *Cluster {
	return &Cluster{client: c, annotations: annotations, nodes: newNodeSet()}
}

// Nodes returns the same snapshot until a Node changes, with an error while
// the watch is unsynced or broken.
func (c *Cluster) Nodes() (*machine.Nodes, error) { return c.nodes.snapshot() }

// CurrentNodes is Nodes, after a request has reached the API server. A watch
// on a dead connection looks like a quiet one for most of a minute.
func (c *Cluster) CurrentNodes(ctx context.Context) (*machine.Nodes, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, unreachable := c.client.nodes.List(ctx, metav1.ListOptions{Limit: 1})
	nodes, err := c.Nodes()
	if unreachable != nil {
		return nodes, fmt.Errorf("reading Nodes: %w", unreachable)
	}
	return nodes, err
}

// Uncordon lifts the autoscaler's taint and cordon from that very Node.
func (c *Cluster) Uncordon(ctx context.Context, node *machine.Node) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := c.client.nodes.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil || string(live.UID) != node.UID {
			return err
		}
		// Without the taint, a cordon is a person's, and stays.
		if !slices.ContainsFunc(live.Spec.Taints, condemns) {
			return nil
		}
		// A patch, because an update would drop fields newer than this client.
		patch, err := json.Marshal(map[string]any{
			"metadata": map[string]any{"resourceVersion": live.ResourceVersion},
			"spec":     map[string]any{"unschedulable": false, "taints": slices.DeleteFunc(live.Spec.Taints, condemns)},
		})
		if err == nil {
			_, err = c.client.nodes.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("uncordoning Node %s: %w", node.Name, err)
	}
	return nil
}

// DeleteNode deletes that very Node. Gone or replaced is success.
func (c *Cluster) DeleteNode(ctx context.Context, node *machine.Node) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := c.client.nodes.Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(node.UID))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting Node %s: %w", node.Name, err)
	}
	return nil
}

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
