package ccm

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
)

// recorder is a cloud with no machines that notes each sync.
type recorder struct {
	mu      sync.Mutex
	failing bool
	syncs   []string
	times   []time.Time
}

func (*recorder) Servers() []sim.Server { return nil }

func (r *recorder) Ensure(_ *corev1.Service, nodes []*machine.Node) error {
	return r.note("ensure", nodes)
}
func (r *recorder) Update(_ *corev1.Service, nodes []*machine.Node) error {
	return r.note("update", nodes)
}

func (r *recorder) note(call string, nodes []*machine.Node) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range nodes {
		call += " " + node.Name
	}
	r.syncs, r.times = append(r.syncs, call), append(r.times, time.Now())
	if r.failing {
		return errors.New("refused")
	}
	return nil
}

var web = corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer}}

// startSynced returns when the CCM has made its first sync of Nodes a and b.
func startSynced(t *testing.T, config Config) (*cluster.Cluster, *recorder) {
	c, cloud := cluster.New(), &recorder{}
	c.SetService(&web)
	c.Add(machine.Node{Name: "a", Ready: true})
	c.Add(machine.Node{Name: "b", Ready: true})
	config.Cluster, config.Machines, config.LoadBalancers = c, cloud, cloud
	t.Cleanup(Start(config).Stop)
	synctest.Wait()
	if !slices.Equal(cloud.syncs, []string{"ensure a b"}) {
		t.Fatalf("the first syncs were %q", cloud.syncs)
	}
	cloud.syncs, cloud.times = nil, nil
	return c, cloud
}

type step func(*cluster.Cluster)

func edit(change func(*machine.Node)) step {
	return func(c *cluster.Cluster) { c.Edit("b", change) }
}

func exclusion(value string) step {
	return edit(func(n *machine.Node) {
		n.Labels = machine.PackLabels(map[string]string{corev1.LabelNodeExcludeBalancers: value})
	})
}

func editService(change func(*corev1.Service)) step {
	return func(c *cluster.Cluster) {
		service := web.DeepCopy()
		change(service)
		c.SetService(service)
	}
}

func TestWhatStartsASync(t *testing.T) {
	var (
		add      step = func(c *cluster.Cluster) { c.Add(machine.Node{Name: "c", Ready: true}) }
		remove   step = func(c *cluster.Cluster) { c.Remove("b") }
		taint         = edit(func(n *machine.Node) { n.Condemned = true })
		annotate      = editService(func(s *corev1.Service) { s.Annotations = map[string]string{"any": "value"} })
	)
	for name, c := range map[string]struct {
		config Config
		steps  []step
		want   []string
	}{
		"not time":                        {},
		"a new Node":                      {steps: []step{add}, want: []string{"update a b c"}},
		"a deleted Node":                  {steps: []step{remove}, want: []string{"update a"}},
		"a provider ID":                   {steps: []step{edit(func(n *machine.Node) { n.ProviderID = "x://1" })}, want: []string{"update a b"}},
		"not the taint":                   {steps: []step{taint}},
		"but the taint filters":           {steps: []step{taint, add}, want: []string{"update a c"}},
		"not a set that was synced":       {steps: []step{taint, annotate, remove}, want: []string{"ensure a"}},
		"the exclusion label":             {steps: []step{exclusion("")}, want: []string{"update a"}},
		"not a false one":                 {steps: []step{exclusion("false")}},
		"a false one, in an old release":  {config: Config{AnyLabelValueExcludes: true}, steps: []step{exclusion("false")}, want: []string{"update a"}},
		"an annotation on the Service":    {steps: []step{annotate}, want: []string{"ensure a b"}},
		"not a label on the Service":      {steps: []step{editService(func(s *corev1.Service) { s.Labels = map[string]string{"any": "value"} })}},
		"a NotReady Node with no machine": {steps: []step{edit(func(n *machine.Node) { n.Ready = false })}, want: []string{"update a"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster, cloud := startSynced(t, c.config)
				for _, step := range c.steps {
					step(cluster)
					synctest.Wait()
				}
				time.Sleep(time.Hour)
				synctest.Wait()
				if !slices.Equal(cloud.syncs, c.want) {
					t.Errorf("got %q, want %q", cloud.syncs, c.want)
				}
			})
		})
	}
}

func TestAFailedUpdateIsRetriedAsAnEnsureWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, cloud := startSynced(t, Config{})
		cloud.failing = true
		c.Remove("b")
		time.Sleep(16 * time.Minute)
		synctest.Wait()
		var pauses []time.Duration
		for i, at := range cloud.times[1:] {
			pauses = append(pauses, at.Sub(cloud.times[i]))
		}
		if got, want := fmt.Sprint(cloud.syncs[:2], pauses), "[update a ensure a] [0s 5s 10s 20s 40s 1m20s 2m40s 5m0s 5m0s]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
