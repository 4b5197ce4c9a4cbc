package bench

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// wait is a time that one machine must not spend on others. It is simulated, in
// the setting of [startThousand].
type wait struct {
	name    string
	limit   time.Duration
	measure func(testing.TB) time.Duration
}

var waits = []wait{
	{"FirstDeleteOfTen", 7 * time.Second, firstDeleteOfTen},
	{"FirstCreateWhileAnotherGroupShrinks", time.Second, firstCreate(0)},
	{"FirstCreateDuringADrainDelay", time.Second, firstCreate(5 * time.Minute)},
}

// untilSent returns the time from now to the first request of a kind. The wire
// notes a request as it leaves.
func untilSent(r *rig.Rig, method, path string, cause func()) time.Duration {
	began, before := time.Now(), len(r.Wire.Requests())
	cause()
	var sent time.Time
	r.Until(method+" "+path, func() bool {
		for _, request := range r.Wire.Requests()[before:] {
			if endpoint(request) == method+" "+path {
				sent = request.At
				return true
			}
		}
		return false
	})
	return sent.Sub(began)
}

// deleteOldest names one node in each call, as the autoscaler does.
func deleteOldest(r *rig.Rig, count int) {
	for _, s := range r.World.Servers()[:count] {
		r.Delete(s.Group, s)
	}
}

func firstDeleteOfTen(tb testing.TB) time.Duration {
	r := startThousand(tb, nil)
	return untilSent(r, http.MethodDelete, "/servers/{id}", func() { deleteOldest(r, 10) })
}

// firstCreate asks for a machine while those of other groups leave their load
// balancer or wait out the drain delay, so that no address is free yet.
func firstCreate(drainDelay time.Duration) func(testing.TB) time.Duration {
	return func(tb testing.TB) time.Duration {
		r := startThousand(tb, func(r *rig.Rig) { r.Policy.DrainDelay = drainDelay })
		deleteOldest(r, 4)
		time.Sleep(time.Second + drainDelay/5)
		return untilSent(r, http.MethodPost, "/servers", func() { r.Increase("pool4", 1) })
	}
}

// deleteFifty returns the time until 50 servers are gone, each of which is a
// target of that many load balancers.
func deleteFifty(tb testing.TB, balancers int) time.Duration {
	var (
		world *hetznersim.World
		ids   []int64
	)
	r := startThousand(tb, func(r *rig.Rig) {
		world = r.World.(*hetznersim.World)
		ids = append(ids, world.Balancer)
		for len(ids) < balancers {
			ids = append(ids, world.AddBalancer(fmt.Sprint("more", len(ids)), "", 150))
		}
		for _, s := range world.Servers()[:50] {
			server, _ := hetznerclient.ParseID(s.ID)
			for _, id := range ids {
				world.AddTarget(id, hetznersim.Target{ServerID: server, PrivateIP: true})
			}
		}
	})
	began := time.Now()
	deleteOldest(r, 50)
	r.Until("the servers to go", func() bool { return len(world.Servers()) == 950 })
	for _, id := range ids[1:] {
		if left := world.Targets(id); len(left) > 0 {
			tb.Errorf("targets are left: %v", left)
		}
	}
	return time.Since(began)
}

func TestNoMachineWaitsForAnother(t *testing.T) {
	for _, w := range waits {
		t.Run(w.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				took := w.measure(t)
				t.Log(took)
				if took > w.limit {
					t.Errorf("the limit is %v", w.limit)
				}
			})
		})
	}
}

func TestTenLoadBalancersAreLeftAsFastAsOne(t *testing.T) {
	var one, ten time.Duration
	synctest.Test(t, func(t *testing.T) { one = deleteFifty(t, 1) })
	synctest.Test(t, func(t *testing.T) { ten = deleteFifty(t, 10) })
	t.Logf("%v behind one, and %v behind ten", one, ten)
	if ten > one*11/10 {
		t.Error("that is over 1.1 times as long")
	}
}

func BenchmarkWaits(b *testing.B) {
	for _, w := range waits {
		b.Run(w.name, func(b *testing.B) {
			var took time.Duration
			for b.Loop() {
				simulate(b, func(t *testing.T) { took = w.measure(t) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took.Seconds(), "simulated-s")
		})
	}
	b.Run("Delete50BehindTenAgainstOne", func(b *testing.B) {
		var one, ten time.Duration
		for b.Loop() {
			simulate(b, func(t *testing.T) { one = deleteFifty(t, 1) })
			simulate(b, func(t *testing.T) { ten = deleteFifty(t, 10) })
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(ten.Seconds(), "simulated-s")
		b.ReportMetric(ten.Seconds()/one.Seconds(), "ratio")
	})
}
