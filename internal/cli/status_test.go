package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/daemon/admin"
	"github.com/tidyscale/tidyscale/internal/daemon/engine"
	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestStatusEndsWithWhatIsStuckAndWhatToDo(t *testing.T) {
	now := time.Now()
	var got strings.Builder
	printStatus(&got, admin.Status{Version: "v1", Time: now, Status: engine.Status{
		Leading: true,
		Groups: []nodegroups.GroupStatus{
			{
				ID: "batch", Cloud: "openstack", Max: 9, Target: 2, Observed: now.Add(-4 * time.Second), Frozen: "member 3 went in place of 1",
				Instances: []nodegroups.Instance{
					{Key: "1", Node: "batch-1", ID: "openstack:///a", State: nodegroups.Running},
					{Key: "4", ID: "fake:///4", State: nodegroups.Creating, Failure: &nodegroups.Failure{Message: "quota\n\x1bexceeded"}},
				},
			},
			{ID: "gpu", Cloud: "hetzner", Max: 2, Trouble: "no such type"},
			{ID: "web", Cloud: "hetzner", Max: 5, Observed: now, BrakedUntil: now.Add(10 * time.Minute)},
		},
		Cleanup: []cleanup.Status{{Cloud: "hetzner", Work: []cleanup.Work{
			{MachineID: "42", Name: "web-1", Hook: "routes", Step: "after", Since: now.Add(-time.Hour), NextTry: now.Add(30 * time.Second), LastError: "locked"},
		}}},
		Guards: []guard.Status{{Faults: []guard.Fault{{Namespace: "shop", Service: "web", What: "the pool is empty", Repairs: 3, GivenUp: true}}}},
	}})
	want := `GROUP  MEMBER  NODE     INSTANCE        STATE
batch  1       batch-1  openstack:///a  running
batch  4       -        fake:///4       failed: quota exceeded

GROUP  CLOUD      MIN  MAX  TARGET  READ    CONDITION
batch  openstack  0    9    2       4s ago  frozen
gpu    hetzner    0    2    -       never   failing
web    hetzner    0    5    0       0s ago  braked

KEY  WORK            STEP           AGE  NEXT TRY  LAST ERROR
42   clean up web-1  routes: after  60m  in 30s    locked

A step with a NEXT TRY is tried again by itself. To give one up: tidyscale status --drop KEY
Group batch is frozen: member 3 went in place of 1
  When you have checked it: tidyscale status --release batch
Group gpu is failing: no such type
Group web is braked: its machines fail to join, and it takes scale-ups again in 10m
  When you have fixed that: tidyscale status --release web
Service shop/web: the pool is empty; the guard has given up after 3 repairs
tidyscale v1 is leading.
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStatusSaysWhatARollbackMustWaitFor(t *testing.T) {
	var got strings.Builder
	wait := journal.RollbackWait{Record: "cleanup-hetzner", Wait: journal.Wait{Format: 2, Until: "no volume is being detached"}}
	printStatus(&got, admin.Status{Status: engine.Status{RollbackWaits: []journal.RollbackWait{wait}}})
	want := "A rollback must wait until no volume is being detached: journal record cleanup-hetzner needs format 2.\n"
	if !strings.Contains(got.String(), want) {
		t.Errorf("%q is not in:\n%s", want, &got)
	}
}

func TestStatusShowsEachPhase(t *testing.T) {
	var got strings.Builder
	printStatus(&got, admin.Status{Status: engine.Status{
		Groups:  []nodegroups.GroupStatus{{ID: "batch", Resize: "shrinking", Work: []nodegroups.Work{{Phase: "sent", Step: "asking the cloud"}}}},
		Cleanup: []cleanup.Status{{Work: []cleanup.Work{{Phase: "cleaning", Hook: "routes", Step: "after"}}}},
	}})
	for _, want := range []string{"asking the cloud (sent)", "routes: after (cleaning)", "Group batch has a resize in flight (shrinking)"} {
		if !strings.Contains(got.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &got)
		}
	}
}
