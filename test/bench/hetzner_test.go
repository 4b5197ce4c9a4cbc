package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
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

// run must be called in a synctest bubble.
func (job hetznerJob) run(tb testing.TB) (requests []sim.Request, took time.Duration) {
	r := startThousand(tb, func(r *rig.Rig) {
		groups := r.Settings.(*hetzner.Settings).Groups
		for i := range groups {
			groups[i].Subnet = job.subnet
		}
	})
	before, began := len(r.Wire.Requests()), time.Now()
	job.do(tb, r)
	r.Stop()
	return r.Wire.Requests()[before:], time.Since(began)
}

func byEndpoint(requests []sim.Request) string {
	counts := map[string]int{}
	for _, r := range requests {
		counts[endpoint(r)]++
	}
	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "\n%4d %s", counts[name], name)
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
			for b.Loop() {
				simulate(b, func(t *testing.T) { requests, took = job.run(t) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(requests)), "requests")
			b.ReportMetric(took.Seconds(), "simulated-s")
		})
	}
}
