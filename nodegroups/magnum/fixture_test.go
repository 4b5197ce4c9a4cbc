package magnum_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
	"github.com/tidyscale/tidyscale/nodegroups/magnum"
)

const (
	group    = openstacksim.DefaultWorker
	patience = 2 * time.Minute
)

// fixture is one node group and its driver, without the core.
type fixture struct {
	*testing.T
	*openstacksim.Cloud
	nodegroups.Driver
	wire          *sim.Wire
	uuid, stackID string
}

func withGroup(t *testing.T, size int, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, group, size)) })
}

func newFixture(t *testing.T, name string, size int) *fixture {
	t.Helper()
	f := &fixture{T: t, Cloud: openstacksim.New(0)}
	f.uuid, f.stackID = f.AddNodeGroup(openstacksim.NodeGroup{Name: name, Size: size})
	f.restart()
	return f
}

// restart replaces the driver with one that remembers nothing.
func (f *fixture) restart() {
	f.Helper()
	client, wire := f.Connect(f.T)
	config := magnum.Config{Cluster: openstacksim.ClusterName, Groups: []nodegroups.Spec{{ID: f.uuid, Max: 100}}, Pace: nodegroups.Pace{Apply: patience}}
	specs, err := magnum.NewSource(client, config).Groups(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	f.Driver, f.wire = specs[0].Driver, wire
}

func (f *fixture) observe() nodegroups.Observation {
	f.Helper()
	observation, err := f.Observe(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return observation
}

func (f *fixture) member(index string) nodegroups.Member {
	f.Helper()
	members := f.observe().Members
	i := slices.IndexFunc(members, func(m nodegroups.Member) bool { return m.Key == index })
	if i < 0 {
		f.Fatalf("index %s is not among the members %v", index, members)
	}
	return members[i]
}

// summary is the group in a line, such as "1:deleting 0:running busy".
func (f *fixture) summary() string {
	f.Helper()
	observation := f.observe()
	var words []string
	for _, m := range observation.Members {
		words = append(words, fmt.Sprintf("%s:%s", m.Key, m.State))
	}
	if observation.Busy {
		words = append(words, "busy")
	}
	return strings.Join(words, " ")
}

// watch returns each different summary of the next five minutes.
func (f *fixture) watch() []string {
	f.Helper()
	var seen []string
	for range 600 {
		seen = append(seen, f.summary())
		time.Sleep(500 * time.Millisecond)
	}
	return slices.Compact(seen)
}

func (f *fixture) want(summary string) {
	f.Helper()
	if got := f.summary(); got != summary {
		f.Errorf("the group is %q, want %q", got, summary)
	}
}

func (f *fixture) removal(from int, indices ...string) nodegroups.Change {
	f.Helper()
	change := nodegroups.Change{From: from, Size: from - len(indices)}
	for _, index := range indices {
		change.Delete = append(change.Delete, f.member(index))
	}
	return change
}

func (f *fixture) apply(change nodegroups.Change) {
	f.Helper()
	if err := f.Apply(f.Context(), change); err != nil {
		f.Fatal(err)
	}
}

// wantRefusal also checks that nothing was sent.
func (f *fixture) wantRefusal(change nodegroups.Change, class fault.Class, phrase string) {
	f.Helper()
	before := f.resizes()
	if err := f.Apply(f.Context(), change); !fault.Is(err, class) || !strings.Contains(err.Error(), phrase) {
		f.Errorf("got %v (%v), want a %v error with %q", err, fault.ClassOf(err), class, phrase)
	}
	if f.resizes() != before {
		f.Error("a resize was sent")
	}
}

func (f *fixture) resizes() (n int) {
	for _, r := range f.wire.Requests() {
		if r.Method == http.MethodPost && strings.HasSuffix(r.Path, "/resize") {
			n++
		}
	}
	return n
}

// wantDeleted lets the cloud settle, and compares the indices of all servers
// that it has ever deleted.
func (f *fixture) wantDeleted(indices ...string) {
	f.Helper()
	time.Sleep(5 * time.Minute)
	var deleted []string
	for _, change := range f.History() {
		if change.Deleted {
			deleted = append(deleted, change.Server.Key)
		}
	}
	slices.Sort(deleted)
	if !slices.Equal(deleted, indices) {
		f.Errorf("servers %v were deleted, want %v", deleted, indices)
	}
}
