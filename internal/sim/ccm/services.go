package ccm

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	firstRetry = 5 * time.Second
	lastRetry  = 300 * time.Second
)

// serviceController has one worker for Services and one for Nodes, as the real
// one has by default. It never deletes a load balancer.
type serviceController struct {
	Config
	queue workqueue.TypedRateLimitingInterface[types.NamespacedName]

	mu sync.Mutex
	// synced has the Nodes of each Service's last sync, even of one that failed.
	synced map[types.NamespacedName][]*machine.Node
}

func newServiceController(config Config) *serviceController {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](firstRetry, lastRetry)
	return &serviceController{Config: config, queue: workqueue.NewTypedRateLimitingQueue(backoff), synced: map[types.NamespacedName][]*machine.Node{}}
}

func (s *serviceController) run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { s.watchServices(ctx) })
	workers.Go(func() { s.followNodes(ctx) })
	workers.Go(func() {
		for {
			key, closed := s.queue.Get()
			if closed || ctx.Err() != nil {
				return
			}
			if s.ensure(ctx, key) == nil {
				s.queue.Forget(key)
			} else {
				s.queue.AddRateLimited(key)
			}
			s.queue.Done(key)
		}
	})
	<-ctx.Done()
	s.queue.ShutDown()
	workers.Wait()
}

func (s *serviceController) watchServices(ctx context.Context) {
	seen := map[types.NamespacedName]*corev1.Service{}
	for {
		next := s.Cluster.ServicesChanged()
		services, _ := s.Cluster.Services(ctx) // None can change during an outage.
		for _, service := range services {
			key := keyOf(service)
			if old := seen[key]; old == nil || affectsBalancer(old, service) {
				s.queue.Add(key)
			}
			seen[key] = service
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
	}
}

// affectsBalancer is false for a change of labels, selector or status.
func affectsBalancer(old, service *corev1.Service) bool {
	oldSpec, spec := old.Spec, service.Spec
	oldSpec.Selector, spec.Selector = nil, nil
	sameAnnotations := maps.Equal(old.Annotations, service.Annotations)
	return old.UID != service.UID || !sameAnnotations || !reflect.DeepEqual(oldSpec, spec)
}

func (s *serviceController) ensure(ctx context.Context, key types.NamespacedName) error {
	service, err := s.Cluster.Service(ctx, key.Namespace, key.Name)
	if err != nil || !wantsBalancer(service) {
		return err
	}
	s.Cluster.ReportSync(service, corev1.EventTypeNormal, "EnsuringLoadBalancer")
	nodes := s.wantedNodes()
	if len(nodes) == 0 {
		s.Cluster.ReportSync(service, corev1.EventTypeWarning, "UnAvailableLoadBalancer")
	}
	s.swapSynced(key, nodes)
	if err := s.LoadBalancers.Ensure(service, nodes); err != nil {
		s.Cluster.ReportSync(service, corev1.EventTypeWarning, "SyncLoadBalancerFailed")
		return err
	}
	s.Cluster.ReportSync(service, corev1.EventTypeNormal, "EnsuredLoadBalancer")
	return nil
}

func (s *serviceController) swapSynced(key types.NamespacedName, nodes []*machine.Node) (before []*machine.Node) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.synced[key] = s.synced[key], nodes
	return before
}

func wantsBalancer(service *corev1.Service) bool {
	if service == nil || service.DeletionTimestamp != nil {
		return false
	}
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil
}

func keyOf(service *corev1.Service) types.NamespacedName {
	return types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
}
