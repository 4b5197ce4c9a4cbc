package conformance

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/cleanup"
)

// serving reads the load balancer of the world's Service.
func (d *departure) serving(hosts []cleanup.Host) cleanup.Balancer {
	d.Helper()
	if d.account.Cloud.Balancers == nil {
		d.Skip("this cloud has no load balancers")
	}
	balancers, err := d.account.Cloud.Balancers.Serving(d.Context(), []*corev1.Service{d.world.Service()}, hosts)
	d.must(err)
	if len(balancers) != 1 {
		d.Fatalf("the Service has %d load balancers, want 1", len(balancers))
	}
	b := balancers[0]
	for _, backend := range slices.Concat(b.Backends, b.Wanted) {
		if backend.Balancer != b.ID || !slices.Contains(b.Pools, backend.Pool) {
			d.Errorf("%+v is in no pool %v of load balancer %s", backend, b.Pools, b.ID)
		}
	}
	return b
}

func backendKeys(backends []cleanup.Backend) []string { return each(backends, cleanup.Backend.Key) }

func TestAHealthyLoadBalancerHasJustWhatIsWanted(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		b := d.serving(d.hosts)
		s.same("wanted", backendKeys(b.Wanted), backendKeys(b.Backends))
		if len(b.Backends) < len(d.hosts) || len(b.MissingRules) > 0 || s.writes() > 0 {
			s.Errorf("backends %v and missing rules %v, after %d writes", b.Backends, b.MissingRules, s.writes())
		}
		// A sweep asks with no hosts.
		s.same("backends", backendKeys(d.serving(nil).Backends), backendKeys(b.Backends))
	})
}

func TestWantedBackendsCanBeAdded(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		for _, server := range s.world.Servers() {
			s.world.DropBackend(server)
		}
		for _, backend := range d.serving(d.hosts).Wanted {
			s.must(s.account.Cloud.Balancers.AddBackend(s.Context(), backend))
		}
		b := d.serving(d.hosts)
		s.same("backends", backendKeys(b.Backends), backendKeys(b.Wanted))
		if len(s.world.Backends()) != len(d.hosts) {
			s.Errorf("the cloud has backends %v for %d machines", s.world.Backends(), len(d.hosts))
		}
	})
}

func TestAServiceOfAnotherControllerHasNoLoadBalancerHere(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		own := d.serving(nil).Service
		pending := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: own.Namespace, Name: "other", UID: "5a0c1f4e-7b52-4c0e-9d0a-3f6e2b8c9d11"}, Spec: own.Spec}
		served := pending.DeepCopy()
		served.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.250"}}
		balancers, err := s.account.Cloud.Balancers.Serving(s.Context(), []*corev1.Service{pending, served}, d.hosts)
		if err != nil || len(balancers) > 0 {
			s.Errorf("got %v, %v; want none", balancers, err)
		}
	})
}

func TestAFailedReadNeverMakesABackendMissing(t *testing.T) {
	onEach(t, adapters, usual, func(s *stage) {
		d := s.departure()
		whole := d.serving(d.hosts)
		s.spoilEachRead(func() {
			balancers, err := s.account.Cloud.Balancers.Serving(s.Context(), []*corev1.Service{s.world.Service()}, d.hosts)
			if err != nil {
				return
			}
			if len(balancers) != 1 {
				s.Fatalf("%d load balancers, want 1 or an error", len(balancers))
			}
			s.same("backends", backendKeys(balancers[0].Backends), backendKeys(whole.Backends))
		})
	})
}
