package liveness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
)

// ModeAnnotation lowers, for one Service, the mode of the guard and the sweep.
const ModeAnnotation = "tidyscale.io/guard"

// Managed returns the Services that a cloud controller manager looks after, or
// none if all of those have opted out. Some that have opted out may be among
// them, because they speak for any pool that they share.
func Managed(services []*corev1.Service) []*corev1.Service {
	managed := slices.DeleteFunc(slices.Clone(services), func(s *corev1.Service) bool {
		return s.Spec.Type != corev1.ServiceTypeLoadBalancer || s.Spec.LoadBalancerClass != nil || s.DeletionTimestamp != nil
	})
	if !slices.ContainsFunc(managed, func(s *corev1.Service) bool { return allowedBy(s) != cleanup.Off }) {
		return nil
	}
	return managed
}

// Allowed returns, for each balancer, the highest mode that its Service allows,
// and every other Service with which it shares a pool.
func Allowed(balancers []cleanup.Balancer) []cleanup.Mode {
	type pool struct{ balancer, id string }
	pools := map[pool]cleanup.Mode{}
	for _, b := range balancers {
		for _, id := range b.Pools {
			pools[pool{b.ID, id}] = Lower(allowedBy(b.Service), pools[pool{b.ID, id}])
		}
	}
	modes := make([]cleanup.Mode, len(balancers))
	for i, b := range balancers {
		modes[i] = allowedBy(b.Service)
		for _, id := range b.Pools {
			modes[i] = Lower(modes[i], pools[pool{b.ID, id}])
		}
	}
	return modes
}

func allowedBy(s *corev1.Service) cleanup.Mode {
	value, set := s.Annotations[ModeAnnotation]
	switch mode := cleanup.Mode(value); {
	case !set:
		return cleanup.Enforce
	case mode == cleanup.Off, mode == cleanup.Enforce:
		return mode
	}
	// Whoever wrote "false" or "disabled" did not want changes either.
	return cleanup.Report
}

// Lower returns the more cautious of two modes. An empty one sets no limit.
func Lower(a, b cleanup.Mode) cleanup.Mode {
	switch {
	case a == cleanup.Off || b == cleanup.Off:
		return cleanup.Off
	case a == cleanup.Report || b == cleanup.Report:
		return cleanup.Report
	}
	return cleanup.Enforce
}
