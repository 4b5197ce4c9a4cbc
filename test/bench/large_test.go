//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/stage"
)

const (
	groupSize = 50
	// mostTargets is what Hetzner's largest load balancer takes.
	mostTargets  = 150
	nodeSelector = "load-balancer.hetzner.cloud/node-selector"
	scanInterval = 10 * time.Second
)

// BenchmarkLarge measures a cluster in which nothing happens, and whose groups
// and Services grow with its Nodes.
func BenchmarkLarge(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(size, "Nodes"), func(b *testing.B) {
			f := prepareFleet(b, sim.Layout{NoBalancer: true}, size, size/groupSize)
			balancers := f.addServices(b, size*3/100)
			b.Run("Healthy", f.measureIdle)
			f.overfill(b, balancers)
			b.Run("Full", f.measureIdle)
		})
	}
}

// served is a Service and the id of its load balancer.
type served map[*corev1.Service]int64

// addServices gives each Service a load balancer with the servers of one group.
func (f *fleet) addServices(b *testing.B, count int) served {
	world, balancers := f.cloud.World.(*hetznersim.World), served{}
	// The API server's own range has only 254 addresses.
	more := &networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: "more"}, Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"10.96.0.0/16"}}}
	check(b, result(f.cluster.NetworkingV1().ServiceCIDRs().Create(b.Context(), more, metav1.CreateOptions{})))
	for i := range count {
		members := f.servers[i%f.groups*groupSize:][:groupSize]
		service := world.Service()
		service.Name, service.UID, service.Spec.Ports[0].NodePort = fmt.Sprint("web", i), "", 0
		service.Annotations[nodeSelector] = hetznerclient.GroupLabel + "=" + members[0].Group
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "203.0.113.10"}}
		service = f.cluster.AddService(b, service)
		balancers[service] = world.AddBalancer(service.Name, string(service.UID), mostTargets)
		addTargets(world, balancers[service], members)
	}
	return balancers
}

// overfill has every Service want every Node, and fills its load balancer.
func (f *fleet) overfill(b *testing.B, balancers served) {
	for service, id := range balancers {
		delete(service.Annotations, nodeSelector)
		check(b, result(f.cluster.CoreV1().Services(service.Namespace).Update(b.Context(), service, metav1.UpdateOptions{})))
		addTargets(f.cloud.World.(*hetznersim.World), id, f.servers[:mostTargets])
	}
}

func addTargets(world *hetznersim.World, balancer int64, servers []sim.Server) {
	for _, s := range servers {
		id, _ := hetznerclient.ParseID(s.ID)
		world.AddTarget(balancer, hetznersim.Target{ServerID: id, PrivateIP: true})
	}
}

// measureIdle starts tidyscale, lets it settle and then measures two minutes.
// They fall into the guard's first ten, when it checks once a minute.
func (f *fleet) measureIdle(b *testing.B) {
	const settle, measured = 20 * time.Second, 2 * time.Minute
	f.cloud.World.(*hetznersim.World).SetBudget(3600)
	f.serve(b)
	stage.Await(b, func() error {
		if status := f.Get("/status"); !strings.Contains(status, `"checked"`) {
			return fmt.Errorf("the guard has not checked: %.500s", status)
		}
		return nil
	})
	f.idle(b, settle)
	var idle, groupCalls, lookUps float64
	for b.Loop() {
		idle = f.cpu(b, func() { f.idle(b, measured) })
		groupCalls = f.cpu(b, func() {
			for range time.Minute / scanInterval {
				f.readGroups(b.Context(), func(_ *pb.ExternalGrpcNode, call func() error) { check(b, call()) })
			}
		})
		lookUps = f.cpu(b, func() {
			for _, node := range f.nodes {
				check(b, result(f.NodeGroupForNode(b.Context(), &pb.NodeGroupForNodeRequest{Node: node})))
			}
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(idle/measured.Minutes(), "idle-cpu-s/min")
	b.ReportMetric(groupCalls, "group-calls-cpu-s/min")
	b.ReportMetric(lookUps, "group-of-each-node-cpu-s")
	b.ReportMetric(f.memory(b, "VmHWM"), "peak-MiB")
}

// idle only calls Refresh, at the autoscaler's pace, so that tidyscale goes on leading.
func (f *fleet) idle(b *testing.B, d time.Duration) {
	tick := time.NewTicker(scanInterval)
	defer tick.Stop()
	for range d / scanInterval {
		check(b, result(f.Refresh(b.Context(), &pb.RefreshRequest{})))
		<-tick.C
	}
}

// cpu returns the seconds of CPU time that tidyscale uses during do.
func (f *fleet) cpu(b *testing.B, do func()) float64 {
	before := f.metric(b, "process_cpu_seconds_total")
	do()
	return f.metric(b, "process_cpu_seconds_total") - before
}
