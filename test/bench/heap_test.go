package bench

import (
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	hetznersim "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/rig"
)

// Ten machines come and go every ten minutes, for far longer than the journal
// remembers a deletion.
func TestMemoryIsFlatOverHoursOfChurn(t *testing.T) {
	const early, late, slack = 6, 36, 16 << 10
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.Options{World: hetznersim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "a", Max: 99, Size: 10}}}), Tick: 5 * time.Second})
		var before int64
		for round := 1; round <= late; round++ {
			r.Increase("a", 10)
			time.Sleep(3 * time.Minute)
			r.Delete("a", r.Servers("a")[10:]...)
			time.Sleep(7 * time.Minute)
			if round == early {
				before = held()
			}
		}
		after := held()
		t.Logf("%d KiB after %d rounds, and %d KiB after %d", before>>10, early, after>>10, late)
		if before == 0 || after > before+slack {
			t.Errorf("the heap grew from %d to %d bytes", before, after)
		}
	})
}

var notTheProduct = regexp.MustCompile(`/sim[/.]|/test/|/event\.|\.emit$`)

// held returns the live bytes that the product allocated. It leaves out the
// simulators, and the Events that the rig keeps.
func held() (total int64) {
	for range 3 {
		runtime.GC()
	}
	n, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, 2*n)
	n, _ = runtime.MemProfile(records, false)
	for _, record := range records[:n] {
		owner := ""
		for frames, more := runtime.CallersFrames(record.Stack()), true; more && owner == ""; {
			var f runtime.Frame
			f, more = frames.Next()
			if strings.Contains(f.Function, "tidyscale/tidyscale") {
				owner = f.Function
			}
		}
		if owner != "" && !notTheProduct.MatchString(owner) {
			total += record.InUseBytes()
		}
	}
	return total
}
