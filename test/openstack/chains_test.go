package openstack_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// The pauses are short beside a resize, so most requests overlap one. Every
// third resize loses its reply. The lab cancels an overtaking update when it
// pleases, and the simulator does so in half of the chains.
func TestRandomChainsRemoveNoUnnamedServer(t *testing.T) {
	const links, most = 8, 5
	for seed := range uint64(randomChains) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			scenario(t, func(t *testing.T, c *testCloud) {
				random := rand.New(rand.NewPCG(seed, 0))
				size, created := 3, 3
				r := start(c.prepare(t, []string{defaultWorker, extra}[seed%2], size))
				if c.Sim != nil && seed%4 >= 2 {
					c.Sim.SetFaults(openstacksim.Faults{Cancel: []openstacksim.Cancellation{openstacksim.CancelAtMembers, openstacksim.CancelOnArrival}[seed/4%2]})
				}
				resizes := seed
				r.rig.Wire.Meddle(func(request *http.Request) sim.Mishap {
					if !strings.HasSuffix(request.URL.Path, "/actions/resize") {
						return sim.Mishap{}
					}
					resizes++
					return sim.Mishap{Delivered: true, Reset: resizes%3 == 0}
				})
				for range links {
					candidates := slices.DeleteFunc(r.servers(), func(s server) bool {
						return r.named[s] || !slices.ContainsFunc(r.instances(), func(i nodegroups.Instance) bool { return i.MachineID == s.ID })
					})
					switch roll := random.IntN(10); {
					case roll < 5 && len(candidates) > 0:
						victim := candidates[random.IntN(len(candidates))]
						t.Log("delete", victim.Name)
						r.delete(victim)
						size--
					case roll < 9 && size < most:
						delta := 1 + random.IntN(min(2, most-size))
						t.Log("add", delta)
						r.increase(delta)
						size, created = size+delta, created+delta
					default:
						t.Log("restart")
						r.rig.Restart()
					}
					r.wantTarget(size)
					time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(25*time.Second)))
				}
				r.settle(size)
				if len(r.seen) != created {
					t.Errorf("%d servers were asked for, and there have been %v", created, r.seen)
				}
			})
		})
	}
}
