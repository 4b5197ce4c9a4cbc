package cluster

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// NodesChanged implements engine.Cluster.
func (c *Cluster) NodesChanged() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodesChanged
}

func (c *Cluster) announceNodes() {
	c.snapshot = nil
	close(c.nodesChanged)
	c.nodesChanged = make(chan struct{})
}

// ServicesChanged returns a channel that is closed at the next change to a Service.
func (c *Cluster) ServicesChanged() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servicesChanged
}

func (c *Cluster) announceService(service *corev1.Service) {
	c.serviceWatches.send(service.DeepCopy())
	close(c.servicesChanged)
	c.servicesChanged = make(chan struct{})
}

// WatchServices implements engine.Cluster.
func (c *Cluster) WatchServices(ctx context.Context, changed func(*corev1.Service)) error {
	return c.serviceWatches.follow(ctx, c.Down, changed)
}

// WatchSyncs implements engine.Cluster.
func (c *Cluster) WatchSyncs(ctx context.Context, reported func(*corev1.Event)) error {
	return c.syncWatches.follow(ctx, c.Down, reported)
}

// ReportSync writes an Event on a Service as the service controller does.
// eventType is Normal or Warning.
func (c *Cluster) ReportSync(service *corev1.Service, eventType, reason string) {
	c.syncWatches.send(&corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: "Service", Namespace: service.Namespace, Name: service.Name, UID: service.UID},
		Type:           eventType, Reason: reason,
	})
}

// watches are the open watches of one kind of object.
type watches[T any] struct {
	mu   sync.Mutex
	open map[chan T]bool
}

// backlog is how far a watch may fall behind before it misses changes.
const backlog = 1000

func (w *watches[T]) send(object T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for stream := range w.open {
		select {
		case stream <- object:
		default:
		}
	}
}

func (w *watches[T]) follow(ctx context.Context, down func() bool, changed func(T)) error {
	stream := make(chan T, backlog)
	w.mu.Lock()
	if w.open == nil {
		w.open = map[chan T]bool{}
	}
	w.open[stream] = true
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.open, stream)
	}()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case object := <-stream:
			if down() {
				return ErrDown
			}
			changed(object)
		}
	}
}
