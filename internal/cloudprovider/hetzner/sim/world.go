package hetznersim

import (
	"net/http"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	"github.com/tidyscale/tidyscale/internal/secret"
	"github.com/tidyscale/tidyscale/internal/sim"
)

const serviceUID = "6b1f0c52-7d0e-4a53-9c1d-4e7a2f00c10d"

// World is a project with node groups and one Service's load balancer.
type World struct {
	*Cloud
	// Balancer is the id of the load balancer, unless the layout leaves it to a
	// cloud controller manager. See [World.BalancerID].
	Balancer int64
	// balancerType is the smallest or the largest.
	balancerType schema.LoadBalancerType
	layout       sim.Layout
}

var _ sim.World = (*World)(nil)

// NewWorld starts with no routes and no targets.
func NewWorld(layout sim.Layout) *World {
	w := &World{Cloud: New(layout.Step), layout: layout}
	most := 0
	for _, g := range layout.Groups {
		most += g.Max
		for range g.Size {
			w.Grow(g.Name)
		}
	}
	w.balancerType = balancerTypes[0]
	if most > w.balancerType.MaxTargets {
		w.balancerType = balancerTypes[len(balancerTypes)-1]
	}
	if !layout.NoBalancer {
		w.Balancer = w.AddBalancer("web", serviceUID, w.balancerType.MaxTargets)
	}
	return w
}

// BalancerID returns the id of the project's oldest load balancer, or zero.
func (w *World) BalancerID() int64 {
	defer w.enter()()
	if len(w.balancers) == 0 {
		return 0
	}
	return w.balancers[0].id
}

// Section implements [sim.World].
func (*World) Section() string { return "hetzner" }

// Settings implements [sim.World]. The result is a *[hetzner.Settings].
func (w *World) Settings(baseURL string) (cloudprovider.Settings, map[string]string) {
	settings := &hetzner.Settings{Token: secret.Ref{Env: "HCLOUD_TOKEN"}, Endpoint: baseURL, Network: Network}
	if step := w.layout.Step; step > 0 {
		settings.PollInterval, settings.RefreshInterval = step, 12*step
	}
	for _, g := range w.layout.Groups {
		settings.Groups = append(settings.Groups, hetzner.Group{
			Name: g.Name, Group: cloudprovider.Group{Min: g.Min, Max: g.Max}, Type: "cx23", Location: locations[0], Image: Image,
		})
	}
	return settings, map[string]string{"HCLOUD_TOKEN": Token}
}

// GroupID implements [sim.World].
func (*World) GroupID(name string) string { return name }

// Grow implements [sim.World].
func (w *World) Grow(group string) { w.AddServer(Spec{Group: group}) }

// Service implements [sim.World].
func (w *World) Service() *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "web", UID: serviceUID,
			Annotations: map[string]string{annotationPrefix + "use-private-ip": "true"},
		},
		Spec: corev1.ServiceSpec{
			Type:  corev1.ServiceTypeLoadBalancer,
			Ports: []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, NodePort: 30080}},
		},
	}
	if w.layout.NoBalancer {
		service.Annotations[annotationPrefix+"type"] = w.balancerType.Name
	} else {
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "203.0.113.10"}}
	}
	return service
}

// Backends implements [sim.World].
func (w *World) Backends() []sim.Backend {
	var backends []sim.Backend
	for _, t := range w.Targets(w.BalancerID()) {
		if t.ServerID != 0 {
			backends = append(backends, sim.Backend{ServerID: strconv.FormatInt(t.ServerID, 10)})
		}
	}
	return backends
}

// AddBackend implements [sim.World].
func (w *World) AddBackend(s sim.Server) bool {
	return w.AddTarget(w.BalancerID(), Target{ServerID: number(s.ID), PrivateIP: true})
}

// DropBackend implements [sim.World]. It also removes a target that the API can't.
func (w *World) DropBackend(s sim.Server) {
	w.DropTarget(w.BalancerID(), Target{ServerID: number(s.ID)})
}

// Open builds an account on a wire to this world, as a newly started process
// would. Edit, unless it is nil, first changes the settings.
func (w *World) Open(wire *sim.Wire, edit func(*hetzner.Settings)) (*cloudprovider.Account, error) {
	settings, env := w.Settings(sim.URL)
	if edit != nil {
		edit(settings.(*hetzner.Settings))
	}
	return settings.Open(cloudprovider.Env{
		Getenv:    func(name string) string { return env[name] },
		Transport: func(http.RoundTripper) http.RoundTripper { return wire },
		UserAgent: "tidyscale",
	})
}
