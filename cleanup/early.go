package cleanup

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Early detach takes a Node out of its load balancers as soon as someone begins to
// drain it, while its pods still serve.
//
// The backends hook does the removing, on every cloud. It needs no cloud controller
// manager (CCM). early_out.go says when it starts, early_outage.go and
// early_needed.go when it must not, and early_back.go how it is undone.

// drainCluster is the part of a [Cluster] that early detach needs.
type drainCluster interface {
	Cluster
	NodesChanged() <-chan struct{}
	Services(ctx context.Context) ([]*corev1.Service, error)
	Endpoints(ctx context.Context, service *corev1.Service) (machine.Endpoints, error)
	// SetDetachment makes the labels of that very Node fit. Gone or replaced is success.
	SetDetachment(ctx context.Context, node *machine.Node, wanted machine.Detachment) error
}

// exclusionHazard is implemented by Balancers whose CCM may do harm when a Node
// gets or loses the exclusion label.
type exclusionHazard interface{ ExclusionMayWipeRules() bool }

const (
	// nodeBatch lets Nodes that are tainted together share their reads.
	nodeBatch = 200 * time.Millisecond
	// idlePass is the longest time between two passes.
	idlePass = time.Minute
)

// detachEarly runs until ctx ends. It runs in every mode, because Nodes that are
// out must come back after the feature has been turned off.
func (c *Cleaner) detachEarly(ctx context.Context, cluster drainCluster) {
	out := &detacher{Cleaner: c, cluster: cluster}
	back := &returner{Cleaner: c, cluster: cluster, returned: map[string]time.Time{}}
	// Apart, so that a slow cloud never delays the start of a way back.
	var loops sync.WaitGroup
	for _, pass := range []func(context.Context, *machine.Nodes) time.Duration{out.takeOut, back.beginReturns, back.finishReturns} {
		loops.Go(func() { c.repeatOnNodes(ctx, cluster, pass) })
	}
	loops.Wait()
}

// repeatOnNodes is [Cleaner.repeat] for a pass that a change of the Nodes also starts.
func (c *Cleaner) repeatOnNodes(ctx context.Context, cluster drainCluster, pass func(context.Context, *machine.Nodes) time.Duration) {
	for retry.Wait(ctx, nodeBatch, nil) {
		nodesChanged, journalChanged := cluster.NodesChanged(), c.Changed()
		wait := firstRetry
		if nodes, err := cluster.Nodes(); err == nil {
			wait = pass(ctx, nodes)
		}
		select {
		case <-ctx.Done():
		case <-nodesChanged:
		case <-journalChanged:
		case <-time.After(wait):
		}
	}
}

// signOfDrain words what shows that a Node is about to be removed, or is empty.
func (p Policy) signOfDrain(n *machine.Node) string {
	if n.Condemned {
		return "has the autoscaler's taint"
	}
	for _, key := range p.OnTaints {
		if slices.Contains(n.Taints, key) {
			return "has the taint " + key
		}
	}
	if p.OnCordon && n.Cordoned {
		return "is cordoned"
	}
	return ""
}

// detachesEarly reports whether early detach wants a Node out.
func (p Policy) detachesEarly(n *machine.Node) bool {
	return p.EarlyDetachMode() == Enforce && p.signOfDrain(n) != ""
}

// StillServing reports whether a Node that is being drained has been left in its
// load balancers for now. A sync of the CCM would take it out.
func (c *Cleaner) StillServing(n *machine.Node) bool {
	if !n.Condemned || !c.policy.detachesEarly(n) || c.lacksRight(EarlyDetach) {
		return false
	}
	m := c.knownNodes.machineOf(n)
	return m.ID != "" && !c.Departing(m.ID)
}

// AwaitsReturn reports whether a Node is out of its load balancers, and is to come
// back or may have to. It needs no journal, so a replica that doesn't lead can ask.
func (c *Cleaner) AwaitsReturn(nodes *machine.Nodes) bool {
	return slices.ContainsFunc(nodes.All(), func(n *machine.Node) bool {
		mayReturn := n.Deleting || !c.policy.detachesEarly(n)
		return mayReturn && n.DetachedFrom() == c.cloud.Name
	})
}

// withoutRight is what each feature leaves undone if RBAC forbids it.
var withoutRight = map[string]string{
	EarlyDetach: "a Node stays in its load balancers until its machine is deleted",
	VolumesHook: "a machine is deleted without waiting for its volumes",
}

// noteForbidden reports whether err is a refusal by RBAC, and says so the first time.
func (c *Cleaner) noteForbidden(feature string, err error) bool {
	forbidden := apierrors.IsForbidden(err)
	c.mu.Lock()
	_, told := c.forbidden[feature]
	if forbidden || told {
		c.forbidden[feature] = forbidden
	}
	c.mu.Unlock()
	if forbidden && !told {
		c.events(event.Event{Reason: event.RightMissing, Cloud: c.cloud.Name, Hook: feature, Message: fmt.Sprintf(
			"tidyscale lacks a right in Kubernetes, so %s. `tidyscale doctor` names the rights to grant", withoutRight[feature])})
	}
	return forbidden
}

func (c *Cleaner) lacksRight(feature string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.forbidden[feature]
}

func (c *Cleaner) emitOnNode(n *machine.Node, e event.Event) {
	e.Cloud, e.Object = c.cloud.Name, event.Object{Kind: "Node", Name: n.Name, UID: n.UID}
	c.events(e)
}
