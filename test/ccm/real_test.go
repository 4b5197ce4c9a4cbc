//go:build e2e

package ccm

import (
	"cmp"
	"log/slog"
	"net/http"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/tidyscale/tidyscale/internal/kube"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/test/stage"
)

func TestMain(m *testing.M) { os.Exit(stage.Main(m)) }

// realCCM is what a cloud's e2e file adds to realCCMs.
type realCCM struct {
	// need returns the binary's path, or skips the test.
	need func(testing.TB) string
	// run starts it against the simulator. settings.clusterCIDR is set.
	run func(t testing.TB, cluster *stage.Cluster, cloud *stage.Cloud, settings ccmSettings) *stage.Process
	// wedges picks the requests that are refused to make every load balancer sync fail.
	wedges func(*http.Request) bool
}

var realCCMs = map[string]realCCM{}

func init() {
	backEnds["real"] = func(t *testing.T, from setup, play func(*scene)) { play(newRealScene(t, from)) }
}

// programs is the back end of real programs.
type programs struct {
	t       *testing.T
	cluster *stage.Cluster
	client  *kube.Client
	// cloud and ccmCloud are two ports of one simulator.
	cloud, ccmCloud *stage.Cloud
	realCCM         realCCM

	ccm, autoscaler *stage.Process
	// servers has each tidyscale that was started, the newest last.
	servers []*stage.Server
	// flags and env configure any command of tidyscale.
	flags []string
	env   map[string]string
}

func newRealScene(t *testing.T, from setup) *scene {
	p := &programs{t: t, realCCM: realCCMs[from.cloud]}
	if p.realCCM.need == nil {
		t.Fatalf("%s has no entry in realCCMs", from.cloud)
	}
	p.realCCM.need(t)
	stage.NeedAutoscaler(t)
	layout := from.layout()
	layout.Step, layout.NoBalancer = 300*time.Millisecond, true
	world := from.newWorld(layout)
	p.cloud, p.ccmCloud, p.cluster = stage.NewCloud(t, world), stage.NewCloud(t, world), stage.BorrowCluster(t)
	client, err := kube.Connect(kube.Config{Kubeconfig: p.cluster.Kubeconfig, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	p.client = client

	p.cluster.RunScheduler(t)
	p.cluster.RunRegistrar(t, stage.Registrar{Fleet: world, NotReadyAfter: from.notReadyAfter, Edit: func(server sim.Server, node *corev1.Node) {
		node.Annotations[scaleDownDisabled] = "true"
		if from.noNodeIPs {
			node.Status.Addresses = nil
		}
		if from.providerIDs {
			node.Spec.ProviderID = server.ProviderID
		}
	}})
	service := world.Service()
	if from.service != nil {
		from.service(service)
	}
	_, err = p.cluster.CoreV1().Services(service.Namespace).Create(t.Context(), service, metav1.CreateOptions{})
	check(t, err)
	return &scene{World: world, backEnd: p, t: t, cloud: from.cloud, wire: p.cloud.Wire, account: p.cloud.Account}
}

func (p *programs) startCCM(settings ccmSettings) {
	p.stopCCM()
	settings.clusterCIDR = cmp.Or(settings.clusterCIDR, podRange)
	p.ccm = p.realCCM.run(p.t, p.cluster, p.ccmCloud, settings)
	p.ccm.AwaitLine("Starting service controller")
}

func (p *programs) stopCCM() {
	if p.ccm != nil {
		p.ccm.Kill()
	}
}

func (p *programs) wedgeCCM(wedged bool) {
	p.ccmCloud.Wire.Meddle(func(r *http.Request) sim.Mishap {
		if wedged && p.realCCM.wedges(r) {
			return sim.Mishap{Status: http.StatusBadRequest}
		}
		return sim.Mishap{}
	})
}

func (p *programs) nodes() (nodes []*machine.Node) {
	details, err := p.client.InspectNodes(p.t.Context())
	check(p.t, err)
	for _, detail := range details {
		nodes = append(nodes, detail.Node)
	}
	return nodes
}

func (p *programs) editNode(name string, edit func(*corev1.Node)) {
	nodes := p.cluster.CoreV1().Nodes()
	check(p.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(p.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = nodes.Update(p.t.Context(), node, metav1.UpdateOptions{})
		return err
	}))
}

func (p *programs) deleteNode(name string) {
	check(p.t, p.cluster.CoreV1().Nodes().Delete(p.t.Context(), name, metav1.DeleteOptions{}))
}

func (p *programs) service() *corev1.Service {
	named := p.cloud.Service()
	service, err := p.cluster.CoreV1().Services(named.Namespace).Get(p.t.Context(), named.Name, metav1.GetOptions{})
	check(p.t, err)
	return service
}

func (p *programs) editService(edit func(*corev1.Service)) {
	check(p.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		service := p.service()
		edit(service)
		_, err := p.cluster.CoreV1().Services(service.Namespace).Update(p.t.Context(), service, metav1.UpdateOptions{})
		return err
	}))
}
