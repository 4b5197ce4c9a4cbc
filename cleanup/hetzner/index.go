package hetzner

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// index finds a Service's load balancer as the CCM does.
type index struct {
	byService map[string][]*loadBalancer
	byName    map[string][]*loadBalancer
}

func newIndex(all []*loadBalancer) index {
	x := index{byService: map[string][]*loadBalancer{}, byName: map[string][]*loadBalancer{}}
	for _, lb := range all {
		x.byName[lb.Name] = append(x.byName[lb.Name], lb)
		if uid := lb.Labels[serviceLabel]; uid != "" {
			x.byService[uid] = append(x.byService[uid], lb)
		}
	}
	return x
}

// find goes by the label, and then by the name. One that is found by name may
// have another Service's UID in its label, and the CCM uses it all the same.
func (x index) find(service *corev1.Service) []*loadBalancer {
	if labelled := x.byService[string(service.UID)]; len(labelled) > 0 {
		return labelled
	}
	return x.byName[balancerName(service)]
}

// balancerName is the annotation, or else Kubernetes' default name.
func balancerName(service *corev1.Service) string {
	if name, set := service.Annotations[nameAnnotation]; set {
		return name
	}
	const longest = 32
	name := "a" + strings.ReplaceAll(string(service.UID), "-", "")
	return name[:min(len(name), longest)]
}
