package magnum_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestIndicesAreNumbersAndNotText(t *testing.T) {
	withGroup(t, 12, func(f *fixture) {
		f.apply(f.removal(12, "10", "2"))
		f.wantDeleted("10", "2")
		f.apply(nodegroups.Change{From: 10, Size: 11})
		f.wantDeleted("10", "2")
		f.member("12")
	})
}

func TestRepeatedChangeSendsNothingMore(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		change := f.removal(3, "0")
		f.apply(change)
		f.wantRefusal(change, fault.TryLater, "on its way")
		f.wantDeleted("0")
		f.apply(change)
		if f.resizes() != 1 {
			f.Errorf("%d resizes were sent", f.resizes())
		}
	})
}

func TestResizeWhoseReplyWasLostKeepsTheGroupBusy(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		f.wire.Meddle(func(r *http.Request) sim.Mishap {
			return sim.Mishap{Delivered: true, Reset: strings.HasSuffix(r.URL.Path, "/resize")}
		})
		if err := f.Apply(f.Context(), f.removal(3, "0")); !fault.Is(err, fault.OutcomeUnknown) {
			f.Fatalf("got %v", err)
		}
		f.want("0:running 1:running 2:running busy")
		f.wantDeleted("0")
	})
}

func TestNoResizeOverlapsAnother(t *testing.T) {
	for name, delay := range map[string]time.Duration{"with Magnum's conductor": 600 * time.Millisecond, "in Heat, before the group": 5 * time.Second} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 4, func(f *fixture) {
				change := f.removal(4, "1")
				f.Resize(group, 3, "0")
				time.Sleep(delay)
				f.wantRefusal(change, fault.TryLater, "resiz")
				f.wantDeleted("0")
				f.wantRefusal(change, fault.TryLater, "3 members now, not 4")
			})
		})
	}
}

func TestIndexThatHoldsAnotherServerIsRefused(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		change := f.removal(3, "0", "2")
		f.Resize(group, 2)
		f.wantDeleted("2")
		f.Resize(group, 3)
		f.wantDeleted("2")

		partial, _ := errors.AsType[nodegroups.Partial](f.Apply(f.Context(), change))
		if !fault.Is(partial["2"], fault.Permanent) || !fault.Is(partial["0"], fault.TryLater) {
			f.Errorf("got %#v", partial)
		}
		f.wantDeleted("2")
	})
}

func TestPlaceholderThatGotAServerIsReadAgainFirst(t *testing.T) {
	withGroup(t, 1, func(f *fixture) {
		f.apply(nodegroups.Change{From: 1, Size: 2})
		time.Sleep(21 * time.Second)
		change := f.removal(2, "1")
		time.Sleep(5 * time.Second)
		f.wantRefusal(change, fault.TryLater, "new server")
	})
}

func TestStaleNameInTheStickyParameterDeletesNothing(t *testing.T) {
	for name, leaveStaleName := range map[string]func(*fixture){
		"named before it existed": func(f *fixture) { f.Resize(group, 3, "2") },
		"left by a removal that failed early": func(f *fixture) {
			f.Resize(group, 3)
			time.Sleep(2 * time.Minute)
			f.SetFaults(openstacksim.Faults{FailEarly: true})
			f.apply(f.removal(3, "0"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withGroup(t, 2, func(f *fixture) {
				leaveStaleName(f)
				f.wantDeleted()
				if warnings := f.observe().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "removal of members") {
					f.Errorf("the warnings are %q", warnings)
				}
				f.SetFaults(openstacksim.Faults{})
				f.apply(nodegroups.Change{From: 3, Size: 4})
				f.wantDeleted()
				f.want("0:running 1:running 2:running 3:running")
			})
		})
	}
}

func TestShrinkingWithoutNamesIsRefused(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		f.wantRefusal(nodegroups.Change{From: 3, Size: 2}, fault.Permanent, "Heat would remove [2]")
		replacement := f.removal(3, "0")
		replacement.Size = 3
		f.wantRefusal(replacement, fault.Permanent, "add [3]")
	})
}

func TestHalfDeletedIndexIsNotWantedBack(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		f.SetFaults(openstacksim.Faults{FailDelete: true})
		f.Resize(group, 1)
		f.wantDeleted()
		f.SetFaults(openstacksim.Faults{})
		f.apply(nodegroups.Change{From: 1, Size: 2})
		f.wantDeleted("1")
		f.want("0:running 2:running")
	})
}

func TestMastersInTheSameStackAreLeftAlone(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		f.SetResourceStatus(f.stackID, "kube_masters", "UPDATE_FAILED")
		f.wantRefusal(f.removal(2, "0"), fault.Permanent, "kube_masters is UPDATE_FAILED")
		f.SetResourceStatus(f.stackID, "kube_masters", "UPDATE_IN_PROGRESS")
		f.wantRefusal(f.removal(2, "0"), fault.TryLater, "kube_masters")
	})
}

func TestNoResizeMakesHeatReplaceWhatIsMarkedUnhealthy(t *testing.T) {
	for _, resource := range []string{"kube_minions", "network", "1"} {
		withGroup(t, 2, func(f *fixture) {
			f.SetResourceStatus(f.stackID, resource, "CHECK_FAILED")
			f.wantRefusal(f.removal(2, "0"), fault.Permanent, "mark unhealthy --reset")
			f.wantRefusal(nodegroups.Change{From: 2, Size: 3}, fault.Permanent, "mark unhealthy --reset")
		})
	}
}

func TestUnhealthyMemberThatIsNamedOrHasNoServerStopsNothing(t *testing.T) {
	withGroup(t, 3, func(f *fixture) {
		f.Destroy(f.member("1").ID)
		f.SetResourceStatus(f.stackID, "0", "CHECK_FAILED")
		f.SetResourceStatus(f.stackID, "1", "CHECK_FAILED")
		f.apply(f.removal(3, "0"))
		f.wantDeleted("0", "1")
		f.want("1:running 2:running")
	})
}

func TestNoResizeIsSentThatMagnumWouldDrop(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		for status, class := range map[string]fault.Class{"CREATE_IN_PROGRESS": fault.TryLater, "CREATE_FAILED": fault.Permanent, "DELETE_IN_PROGRESS": fault.Permanent} {
			f.SetClusterStatus(status)
			f.wantRefusal(f.removal(2, "0"), class, status)
		}
	})
}

func TestMagnumsOwnRefusalsArePermanent(t *testing.T) {
	withGroup(t, 2, func(f *fixture) {
		f.SetFaults(openstacksim.Faults{OldMagnum: true})
		f.apply(f.removal(2, "0"))
		f.wantDeleted("0")
		if err := f.Apply(f.Context(), f.removal(1, "1")); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "API 1.10") {
			f.Errorf("emptying a group on an old cloud gave %v", err)
		}
		f.SetFaults(openstacksim.Faults{})
		f.SetLimits(group, 1, 5)
		if err := f.Apply(f.Context(), f.removal(1, "1")); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), "min_node_count = 1") {
			f.Errorf("going below Magnum's minimum gave %v", err)
		}
		f.want("1:running")
	})
}
