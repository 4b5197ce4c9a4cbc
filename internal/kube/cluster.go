package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// NodesChanged returns a channel that is closed when a Node next changes.
func (c *Cluster) NodesChanged() <-chan struct{} { return c.nodes.nextChange() }

// CurrentNodes is Nodes, after a request has reached the API server. A watch
// on a dead connection looks like a quiet one for most of a minute.
func (c *Cluster) CurrentNodes(ctx context.Context) (*machine.Nodes, error) {
	unreachable := c.probe(ctx)
	nodes, err := c.Nodes()
	if unreachable != nil {
		return nodes, fmt.Errorf("reading Nodes: %w", unreachable)
	}
	return nodes, err
}

func (c *Cluster) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.client.nodes.List(ctx, metav1.ListOptions{Limit: 1})
	return err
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
