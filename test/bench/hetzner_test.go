package bench

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// hetznerJob is work whose every request to Hetzner is counted: those of the
// inventory, the sweep and the guard that fall into its time too.
type hetznerJob struct {
	name   string
	limit  int
	subnet string
	do     func(testing.TB, *rig.Rig)
}

var hetznerJobs = []hetznerJob{
	{name: "IdleHour", limit: 80, do: func(testing.TB, *rig.Rig) { time.Sleep(time.Hour) }},
	{name: "Add50", limit: 61, do: addFifty},
	// In a chosen subnet, each server takes three writes.
	{name: "Add50InSubnet", limit: 165, subnet: hetznersim.SecondSubnet, do: addFifty},
	{name: "Delete10", limit: 70, do: deleteTen(1)},
	{name: "Delete10From5Groups", limit: 70, do: deleteTen(5)},
}

func addFifty(tb testing.TB, r *rig.Rig) {
	r.Increase("pool0", 50)
	r.Settle()
	running := slices.DeleteFunc(r.Servers("pool0"), func(s sim.Server) bool { return !s.Running })
	if len(running) != 250 {
		tb.Errorf("%d servers run, want 250", len(running))
	}
}

// deleteTen lasts until cleanup's later check is over.
func deleteTen(groups int) func(testing.TB, *rig.Rig) {
	return func(tb testing.TB, r *rig.Rig) {
		// The autoscaler names one node in each call.
		for i := range 10 {
			group := fmt.Sprint("pool", i%groups)
			r.Delete(group, r.Servers(group)[i/groups])
		}
		r.Until("the servers to go", func() bool { return len(r.World.Servers()) == 990 })
		r.Mirror.Sync()
		r.SettleFully()
		if routes, targets := len(r.World.Routes()), len(r.World.Backends()); routes != 90 || targets != 140 {
			tb.Errorf("%d routes and %d targets are left, want 90 and 140", routes, targets)
		}
	}
}

// run does the job with 1000 servers in 5 groups, 50 ms a request and actions
// of 5 s. It must be called in a synctest bubble.
func (job hetznerJob) run(tb testing.TB) (requests []sim.Request, took time.Duration) {
	var layout sim.Layout
	for i := range 5 {
		layout.Groups = append(layout.Groups, sim.Group{Name: fmt.Sprint("pool", i), Max: 300})
	}
	// Groups take turns, so that each has servers among the oldest: only 100 get
	// a route, and 150 a target.
	world := hetznersim.NewWorld(layout)
	for i := range 1000 {
		world.Grow(layout.Groups[i%5].Name)
	}
	r := rig.Prepare(tb, rig.Options{
		World: world, NoMirror: true,
		Policy: cleanup.Policy{PodCIDRs: []netip.Prefix{cluster.PodRange}},
	})
	groups := r.Settings.(*hetzner.Settings).Groups
	for i := range groups {
		groups[i].SSHKeys, groups[i].Firewalls = []string{hetznersim.SSHKey}, []string{hetznersim.Firewall}
		groups[i].Subnet = job.subnet
	}
	r.Mirror.Sync()
	r.Wire.SetLatency(50 * time.Millisecond)
	r.Start()
	// The guard is more watchful for ten minutes after a start.
	time.Sleep(12 * time.Minute)

	before, began := len(r.Wire.Requests()), time.Now()
	job.do(tb, r)
	r.Stop()
	return r.Wire.Requests()[before:], time.Since(began)
}

var pathDetail = regexp.MustCompile(`/\d+|\?.*`)

func byEndpoint(requests []sim.Request) string {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.Method+" "+pathDetail.ReplaceAllStringFunc(r.Path, func(detail string) string {
			if detail[0] == '/' {
				return "/{id}"
			}
			return ""
		})]++
	}
	var table strings.Builder
	for _, endpoint := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%4d %s", counts[endpoint], endpoint)
	}
	return table.String()
}

func TestHetznerRequestsStayWithinTheirLimits(t *testing.T) {
	for _, job := range hetznerJobs {
		t.Run(job.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				requests, took := job.run(t)
				t.Logf("%d requests in %v:%s", len(requests), took.Round(time.Second), byEndpoint(requests))
				if len(requests) > job.limit {
					t.Errorf("the limit is %d", job.limit)
				}
			})
		})
	}
}

// BenchmarkHetzner reports requests and simulated time, which don't depend on
// the machine.
func BenchmarkHetzner(b *testing.B) {
	for _, job := range hetznerJobs {
		b.Run(job.name, func(b *testing.B) {
			var (
				requests []sim.Request
				took     time.Duration
			)
			// A bubble needs a *testing.T, and only RunTests gives a benchmark one.
			inBubble := testing.InternalTest{Name: b.Name(), F: func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { requests, took = job.run(t) })
			}}
			for b.Loop() {
				if !testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{inBubble}) {
					b.FailNow()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(requests)), "requests")
			b.ReportMetric(took.Seconds(), "simulated-s")
		})
	}
}
