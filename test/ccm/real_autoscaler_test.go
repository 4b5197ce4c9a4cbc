//go:build e2e

package ccm

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/sim"
	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/test/pki"
	"github.com/tidyscale/tidyscale/test/stage"
)

// scaleDownDisabled is on every Node until the scenario picks it.
const scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

// needAutoscaler starts it for the tidyscale that now runs. Scenarios that
// don't scale are spared its CPU.
func (p *programs) needAutoscaler(flags ...string) {
	if p.autoscaler == nil {
		flags = append(flags, "--startup-taint="+stage.UninitializedTaint, "--scale-down-unneeded-time=1s")
		p.autoscaler = p.cluster.RunAutoscaler(p.t, p.server().GRPC, pki.Identity{}, flags...)
	}
}

// scaleUp fills every Node with a pod, and adds pods that then fit nowhere. The
// Nodes of an earlier scaleUp must have been initialized.
func (p *programs) scaleUp(count int) {
	p.needAutoscaler()
	filled := p.awaitPodsPlaced()
	for _, node := range p.nodes() {
		if filled[node.Name] == "" {
			p.addPod(node.Name)
		}
	}
	for range count {
		p.addPod("")
	}
}

// scaleDown leaves the machine's Node idle.
func (p *programs) scaleDown(server sim.Server) {
	p.needAutoscaler()
	if pod := p.awaitPodsPlaced()[server.Name]; pod != "" {
		check(p.t, p.cluster.Pods().Delete(p.t.Context(), pod, *metav1.NewDeleteOptions(0)))
	}
	p.allowScaleDown(server)
}

func (p *programs) allowScaleDown(server sim.Server) {
	p.editNode(server.Name, func(n *corev1.Node) { delete(n.Annotations, scaleDownDisabled) })
}

// awaitPodsPlaced returns the name of each Node's pod.
func (p *programs) awaitPodsPlaced() map[string]string {
	byNode := map[string]string{}
	stage.Await(p.t, func() error {
		pods, err := p.cluster.Pods().List(p.t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if pod.Spec.NodeName == "" {
				return fmt.Errorf("pod %s of an earlier scale-up has no Node", pod.Name)
			}
			byNode[pod.Spec.NodeName] = pod.Name
		}
		return nil
	})
	return byNode
}

func (p *programs) addPod(node string) {
	pod := stage.NewPod("", "1500m")
	pod.GenerateName, pod.Spec.NodeName = "work-", node
	_, err := p.cluster.Pods().Create(p.t.Context(), pod, metav1.CreateOptions{})
	check(p.t, err)
}

func (p *programs) requestDeletion(server sim.Server) {
	_, err := p.server().NodeGroupDeleteNodes(p.t.Context(), &pb.NodeGroupDeleteNodesRequest{
		Id: p.cloud.GroupID(workers), Nodes: []*pb.ExternalGrpcNode{{Name: server.Name, ProviderID: server.ProviderID}},
	})
	check(p.t, err)
}
