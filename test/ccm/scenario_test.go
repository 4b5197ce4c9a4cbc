package ccm

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	simccm "github.com/tidyscale/tidyscale/internal/sim/ccm"
)

// workers is the one node group.
const workers = "workers"

// podRange has a /24 for each Node, given out in turn from 10.42.0.0/24.
var podRange = netip.MustParsePrefix("10.42.0.0/16")

// cloud is what a cloud's file adds to clouds.
type cloud struct {
	world func(sim.Layout) sim.World
	// ccm gives the in-memory CCM its cloud. The caller sets Cluster, Machines
	// and ClusterCIDR.
	ccm func(sim.World, ccmSettings) simccm.Config
}

var clouds = map[string]cloud{}

// ccmSettings configures a CCM. The zero value is a healthy one.
type ccmSettings struct {
	// clusterCIDR is podRange unless it is set.
	clusterCIDR netip.Prefix
	// options are the cloud's own flags or variables, by their real names.
	options map[string]string
}

// setup is what a scenario starts from. The zero value is three workers on each cloud.
type setup struct {
	// cloud, if set, is the only one to run on, and world may replace its World.
	cloud string
	world func(sim.Layout) sim.World
	// backEnd, if set, is the only one to run on.
	backEnd string
	// size is the number of workers, and max is 10 more unless it is set.
	size, max int
	// service changes the Service before it is created.
	service func(*corev1.Service)
	ccm     ccmSettings
	// providerIDs has kubelets register with a provider ID. Otherwise a Node
	// has none until the CCM has seen it.
	providerIDs bool
	// noNodeIPs has them register with no address, as they do without --node-ip.
	noNodeIPs bool
	// notReadyAfter is how long a Node stays Ready after its machine has gone.
	// The CCM deletes it only after that.
	notReadyAfter time.Duration
}

func (s setup) layout() sim.Layout {
	size := cmp.Or(s.size, 3)
	return sim.Layout{Groups: []sim.Group{{Name: workers, Min: 1, Max: cmp.Or(s.max, size+10), Size: size}}}
}

func (s setup) newWorld(layout sim.Layout) sim.World {
	if s.world != nil {
		return s.world(layout)
	}
	return clouds[s.cloud].world(layout)
}

// backEnd is a cluster with kubelets, a CCM, an autoscaler and tidyscale. Each
// method fails the test if it can't do its work.
type backEnd interface {
	// startCCM and startTidyscale first stop the one that runs, if any.
	startCCM(settings ccmSettings)
	stopCCM()
	// wedgeCCM makes each of the CCM's load balancer syncs fail, or work again.
	wedgeCCM(wedged bool)
	startTidyscale(settings config.Shared)
	stopTidyscale()

	// scaleUp and scaleDown have the autoscaler act, and may return before it has.
	scaleUp(count int)
	scaleDown(server sim.Server)
	// requestDeletion calls DeleteNodes with no taint and no drain.
	requestDeletion(server sim.Server)

	// nodes are in order of name. Their annotations may be left out.
	nodes() []*machine.Node
	// editNode changes labels, annotations, the autoscaler's taint or the cordon.
	editNode(name string, edit func(*corev1.Node))
	deleteNode(name string)
	service() *corev1.Service
	editService(edit func(*corev1.Service))

	// doctor and sweep run those commands, with the settings of the last
	// startTidyscale or else the defaults.
	doctor() []doctor.Finding
	sweep(enforce bool) sweep.Report
	// allEvents are tidyscale's, through all of its restarts.
	allEvents() []event.Event
}

// backEnds holds, by name, a function that builds a scene and plays on it.
var backEnds = map[string]func(t *testing.T, from setup, play func(*scene)){}

// scenario plays on each cloud and back end. When play begins the CCM runs,
// every worker is a Node and a backend, and tidyscale has not been started.
func scenario(t *testing.T, from setup, play func(t *testing.T, s *scene)) {
	t.Parallel()
	for _, name := range slices.Sorted(maps.Keys(clouds)) {
		if from.cloud != "" && from.cloud != name {
			continue
		}
		chosen := from
		chosen.cloud = name
		for _, kind := range slices.Sorted(maps.Keys(backEnds)) {
			if from.backEnd != "" && from.backEnd != kind {
				continue
			}
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				backEnds[kind](t, chosen, func(s *scene) {
					s.startCCM(chosen.ccm)
					s.awaitInitialized(s.Servers()...)
					s.await(func() error { return s.serves(s.Servers()...) })
					s.await(s.hasIngress)
					play(s.t, s)
				})
			})
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
