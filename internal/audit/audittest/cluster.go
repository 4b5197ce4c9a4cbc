package audittest

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Nodes returns the Nodes as a cache would, even along with an error.
func (w *World) Nodes() (*machine.Nodes, error) { return w.nodes(context.Background(), "Nodes") }

// CurrentNodes is Nodes under another name.
func (w *World) CurrentNodes(ctx context.Context) (*machine.Nodes, error) {
	return w.nodes(ctx, "CurrentNodes")
}

func (w *World) nodes(ctx context.Context, method string) (*machine.Nodes, error) {
	var nodes []*machine.Node
	err := w.call(ctx, method, false, func(s *State) {
		for _, n := range s.Nodes {
			nodes = append(nodes, &n)
		}
	})
	return machine.NewNodes(nodes), err
}

// NodesChanged returns a channel that the next Edit closes.
func (w *World) NodesChanged() (edited <-chan struct{}) {
	w.edit(func(*State) { edited = w.edited })
	return edited
}

// WatchServices passes on what EditService does.
func (w *World) WatchServices(ctx context.Context, changed func(*corev1.Service)) error {
	return w.watch(ctx, "WatchServices", func(*State) { w.serviceWatch = changed })
}

// WatchSyncs passes on what ReportSync does.
func (w *World) WatchSyncs(ctx context.Context, reported func(*corev1.Event)) error {
	return w.watch(ctx, "WatchSyncs", func(*State) { w.syncWatch = reported })
}

func (w *World) watch(ctx context.Context, method string, register func(*State)) error {
	if err := w.call(ctx, method, false, register); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

// EditService changes a Service, and tells the watch.
func (w *World) EditService(name string, edit func(*corev1.Service)) {
	w.edit(func(s *State) {
		edit(s.service(name))
		if w.serviceWatch != nil {
			w.serviceWatch(s.service(name).DeepCopy())
		}
	})
}

// ReportSync tells the watch of a cloud controller manager's Event on a Service.
func (w *World) ReportSync(name, reason string) {
	w.edit(func(s *State) {
		if w.syncWatch != nil {
			w.syncWatch(&corev1.Event{InvolvedObject: corev1.ObjectReference{UID: s.service(name).UID}, Reason: reason})
		}
	})
}

// Services returns copies of the Services.
func (w *World) Services(ctx context.Context) (services []*corev1.Service, err error) {
	err = w.call(ctx, "Services", false, func(s *State) {
		for _, service := range s.Services {
			services = append(services, service.DeepCopy())
		}
	})
	return services, err
}

// Service returns a copy of one Service, or nil.
func (w *World) Service(ctx context.Context, _, name string) (found *corev1.Service, err error) {
	err = w.call(ctx, "Service", false, func(s *State) { found = s.service(name).DeepCopy() })
	return found, err
}

// Annotate sets an annotation. No controller answers it.
func (w *World) Annotate(ctx context.Context, service *corev1.Service, key, value string) error {
	return w.call(ctx, "Annotate", false, func(s *State) { s.service(service.Name).Annotations[key] = value })
}

func (s *State) service(name string) *corev1.Service {
	for _, service := range s.Services {
		if service.Name == name {
			return service
		}
	}
	return nil
}
