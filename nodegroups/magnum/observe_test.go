package magnum_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestRemovalIsBusyUntilRecordedAndListedUntilDone(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		f.apply(f.removal(3, "1"))
		want := []string{"0:running 1:running 2:running busy", "1:deleting 0:running 2:running", "0:running 2:running"}
		if diff := cmp.Diff(want, f.watch()); diff != "" {
			f.Error(diff)
		}
	})
}

func TestOutsideResizeIsBusyUntilItShowsButNotWhileMembersBoot(t *testing.T) {
	withGroup(t, 1, func(f *fixture) {
		f.Resize(group, 2)
		time.Sleep(600 * time.Millisecond)
		want := []string{"0:running busy", "0:running 1:creating", "0:running 1:running"}
		if diff := cmp.Diff(want, f.watch()); diff != "" {
			f.Error(diff)
		}
	})
}

func TestOutsideReplacementIsBusyThoughTheCountStays(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		f.Resize(group, 2, f.member("0").ID)
		time.Sleep(2 * time.Second)
		f.want("0:running 1:running busy")
	})
}

func TestNameThatMatchesOnlyTheNewMemberDoesNotKeepTheGroupBusy(t *testing.T) {
	withGroup(t, 1, func(f *fixture) {
		f.SetFaults(openstacksim.Faults{Hold: true})
		f.Resize(group, 2, "1")
		time.Sleep(time.Minute)
		f.want("0:running 1:creating")
	})
}

func TestBusyEndsForAResizeThatNeverArrives(t *testing.T) {
	for name, test := range map[string]struct {
		faults  openstacksim.Faults
		trouble string
	}{
		"dropped by Magnum":       {openstacksim.Faults{DropResizes: true}, ""},
		"refused by Heat":         {openstacksim.Faults{RefuseUpdates: true}, "Internal Error"},
		"failed before the group": {openstacksim.Faults{FailEarly: true}, "resources.network"},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 2, func(f *fixture) {
				f.SetFaults(test.faults)
				f.apply(f.removal(2, "0"))
				f.want("0:running 1:running busy")
				time.Sleep(patience / 2)
				f.want("0:running 1:running")
				if got := f.observe().Trouble; !strings.Contains(got, test.trouble) {
					f.Errorf("trouble is %q, want %q in it", got, test.trouble)
				}
			})
		})
	}
}

func TestLeavingMemberKeepsItsServerThroughARestartUntilItsPortIsGone(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		victim := f.member("0")
		f.apply(f.removal(2, "0"))
		for len(f.Servers()) == 2 {
			time.Sleep(100 * time.Millisecond)
		}
		f.restart()
		if got := f.member("0"); got.State != nodegroups.Deleting || got.ID != victim.ID || got.ProviderID != victim.ProviderID {
			f.Errorf("the member is %+v, want server %s deleting", got, victim.ID)
		}
	})
}

func TestFailedDeletionIsShownOnTheMember(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		f.SetFaults(openstacksim.Faults{FailDelete: true})
		f.apply(f.removal(2, "0"))
		time.Sleep(time.Minute)
		if got := f.member("0"); got.State != nodegroups.Deleting || got.Failure == nil || !strings.Contains(got.Failure.Message, "locked") {
			f.Errorf("the member is %+v, want it stuck deleting", got)
		}
	})
}

func TestOvertakenUpdateShowsNoMemberAsFailedOrStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Without masters on its way, the second update finds the first still deleting.
		f := newFixture(t, "extra", 4)
		f.SetFaults(openstacksim.Faults{Cancel: openstacksim.CancelAtMembers})
		first, second := f.removal(4, "0"), f.removal(3, "1")
		f.apply(first)
		for f.observe().Busy {
			time.Sleep(100 * time.Millisecond)
		}
		f.apply(second)
		for range 120 {
			for _, m := range f.observe().Members {
				if m.Failure != nil {
					f.Errorf("member %s is %s with %+v", m.Key, m.State, m.Failure)
				}
			}
			time.Sleep(500 * time.Millisecond)
		}
		if got := f.observe().Trouble; !strings.HasSuffix(got, "Stack UPDATE cancelled") {
			f.Errorf("trouble is %q", got)
		}
		f.wantDeleted("0", "1")
		f.restart()
		f.want("2:running 3:running")
	})
}

func TestFailedMembersSayWhy(t *testing.T) {
	for code, test := range map[string]struct {
		faults                    openstacksim.Faults
		outOfResources, hasServer bool
	}{
		"QuotaExceeded": {openstacksim.Faults{Quota: 1}, true, false},
		"NoValidHost":   {openstacksim.Faults{NoValidHost: true}, true, true},
		"HeatFailed":    {openstacksim.Faults{FailBoot: true}, false, true},
	} {
		t.Run(code, func(t *testing.T) {
			withGroup(t, 1, func(f *fixture) {
				f.SetFaults(test.faults)
				f.apply(nodegroups.Change{From: 1, Size: 2})
				time.Sleep(2 * time.Minute)
				f.want("0:running 1:failed")
				got := f.member("1")
				if got.Failure.Code != code || got.Failure.OutOfResources != test.outOfResources || (got.ID != "") != test.hasServer {
					f.Errorf("the member is %+v with %+v", got, got.Failure)
				}
				if !test.hasServer && got.ProviderID != "fake:///"+f.uuid+"/1" {
					f.Errorf("the placeholder is %q", got.ProviderID)
				}
			})
		})
	}
}

func TestMemberThatHeatRetriesIsNeverCalledRunning(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		f.SetFaults(openstacksim.Faults{FailBoot: true})
		f.apply(nodegroups.Change{From: 2, Size: 3})
		f.watch()
		f.apply(f.removal(3, "0"))
		for _, summary := range f.watch() {
			if strings.Contains(summary, "2:running") || !strings.Contains(summary, "1:running") {
				f.Errorf("the group was %q", summary)
			}
		}
		f.want("1:running 2:failed")
	})
}

func TestServerIsFailedOnlyWhenNovaSaysItIsGone(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		f.RenameServer(f.member("1").ID, "pet")
		f.Destroy(f.member("0").ID)
		f.want("0:failed 1:running 2:running")
		f.SetFaults(openstacksim.Faults{CellDown: true})
		f.want("0:failed 1:running 2:running")

		f.wire.Meddle(func(r *http.Request) sim.Mishap {
			if strings.Contains(r.URL.Path, "/servers/") {
				return sim.Mishap{Status: http.StatusNotFound}
			}
			return sim.Mishap{}
		})
		if observation, err := f.Observe(f.Context()); err == nil {
			f.Errorf("a proxy's 404 gave %+v", observation)
		}
	})
}

func TestAnyFailedReadFailsTheObservation(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		for broken := range f.steadyCalls() {
			calls := -1
			f.wire.Meddle(func(*http.Request) sim.Mishap {
				calls++
				return sim.Mishap{Reset: calls == broken}
			})
			if observation, err := f.Observe(f.Context()); err == nil {
				f.Errorf("with call %d broken, got %+v", broken, observation)
			}
		}
	})
}

func (f *fixture) steadyCalls() int {
	f.observe()
	before := len(f.wire.Requests())
	f.observe()
	return len(f.wire.Requests()) - before
}

func TestSteadyGroupCostsSixCheapCallsWhateverItsSize(t *testing.T) {
	for _, size := range []int{0, 1, 500} {
		withGroup(t, size, func(f *fixture) {
			if got := f.steadyCalls(); got != 6 {
				f.Errorf("%d members cost %d calls", size, got)
			}
			for _, r := range f.wire.Requests() {
				if strings.Contains(r.Path, "detail") || strings.Contains(r.Path, "nested_depth") {
					f.Errorf("%s is a slow call", r.Path)
				}
			}
		})
	}
}
