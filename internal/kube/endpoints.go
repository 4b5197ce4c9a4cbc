package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Endpoints reads on which Nodes a Service has pods.
func (c *Cluster) Endpoints(ctx context.Context, service *corev1.Service) (machine.Endpoints, error) {
	list := func(ctx context.Context, options metav1.ListOptions) (*discoveryv1.EndpointSliceList, error) {
		options.LabelSelector = labels.Set{discoveryv1.LabelServiceName: service.Name}.String()
		return c.client.endpointSlices(service.Namespace).List(ctx, options)
	}
	var found machine.Endpoints
	_, err := eachPage(ctx, list, func(page *discoveryv1.EndpointSliceList) {
		for _, slice := range page.Items {
			addEndpoints(&found, slice.Endpoints)
		}
	})
	if err != nil {
		return found, fmt.Errorf("listing the EndpointSlices of Service %s/%s: %w", service.Namespace, service.Name, err)
	}
	return found, nil
}

func addEndpoints(found *machine.Endpoints, endpoints []discoveryv1.Endpoint) {
	for _, endpoint := range endpoints {
		if endpoint.NodeName == nil {
			continue
		}
		// The API leaves both conditions optional, and no Ready means ready.
		ready := endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready
		serving := endpoint.Conditions.Serving != nil && *endpoint.Conditions.Serving
		if ready {
			found.Ready = append(found.Ready, *endpoint.NodeName)
		}
		if ready || serving {
			found.Serving = append(found.Serving, *endpoint.NodeName)
		}
	}
}
