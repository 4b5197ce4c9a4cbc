package censustest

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
