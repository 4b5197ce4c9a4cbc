package stage

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// UninitializedTaint is on a Node until the cloud controller manager has seen it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// Registrar stands in for kubelets that run with --cloud-provider=external, and
// leaves all else to a real cloud controller manager. Each running machine
// registers when it starts, with an address, a /24 of [PodCIDR] and no provider
// ID. Its Node is NotReady while the machine doesn't run.
type Registrar struct {
	Fleet Fleet
	// Edit, if set, changes a Node before it registers.
	Edit func(sim.Server, *corev1.Node)
	// NotReadyAfter is how long a Node stays Ready after its machine has stopped.
	NotReadyAfter time.Duration

	cluster *Cluster
	// names holds the Node name of each machine that has registered.
	names      map[string]string
	heartbeats sim.Heartbeats
	nextRange  byte
}

// RunRegistrar registers Nodes until the test ends.
func (c *Cluster) RunRegistrar(t testing.TB, r Registrar) {
	r.cluster, r.names = c, map[string]string{}
	repeat(t, "kubelets", r.sync)
}

func (r *Registrar) sync(ctx context.Context) error {
	var errs []error
	servers := r.Fleet.Servers()
	for id, ready := range r.heartbeats.Changes(servers, r.NotReadyAfter) {
		errs = append(errs, r.report(ctx, id, ready))
	}
	for _, server := range servers {
		if _, known := r.names[server.ID]; server.Running && !known {
			errs = append(errs, r.register(ctx, server))
		}
	}
	return errors.Join(errs...)
}

func (r *Registrar) register(ctx context.Context, server sim.Server) error {
	node := NodeOf(server, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 42, r.nextRange, 0}), 24))
	node.Annotations, node.Spec.ProviderID = map[string]string{}, ""
	node.Spec.Taints = []corev1.Taint{{Key: UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
	if r.Edit != nil {
		r.Edit(server, node)
	}
	if _, err := r.cluster.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return err
	}
	r.names[server.ID] = node.Name
	r.nextRange++
	r.heartbeats.Reported(server.ID, true)
	return nil
}

func (r *Registrar) report(ctx context.Context, id string, ready bool) error {
	status := corev1.ConditionUnknown
	if ready {
		status = corev1.ConditionTrue
	}
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}]}}`, status, time.Now().Format(time.RFC3339))
	_, err := r.cluster.CoreV1().Nodes().Patch(ctx, r.names[id], types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if ready && apierrors.IsNotFound(err) {
		delete(r.names, id)
	}
	r.heartbeats.Reported(id, ready)
	return nil
}
