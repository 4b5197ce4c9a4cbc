package openstack_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/cloudprovider/openstack"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/internal/sim"
)

func TestGroupFlagsOfTheInTreeProvider(t *testing.T) {
	translate := func(cluster, nodes, discovery string) (*openstack.Settings, error) {
		return openstack.FromInTree(cloudprovider.InTree{
			ClusterName: cluster, Nodes: strings.Fields(nodes), AutoDiscovery: strings.Fields(discovery), Getenv: func(string) string { return "set" },
		})
	}
	got, err := translate("prod", "1:10:default-worker 0:3:gpu:a100", "magnum:role=worker,batch magnum:role=edge")
	if err != nil {
		t.Fatal(err)
	}
	want := &openstack.Magnum{Cluster: "prod", DiscoverRoles: []string{"worker", "batch", "edge"}, Groups: []openstack.MagnumGroup{
		{Name: "default-worker", Group: cloudprovider.Group{Min: 1, Max: 10}}, {Name: "gpu:a100", Group: cloudprovider.Group{Max: 3}},
	}}
	if diff := cmp.Diff(want, got.Magnum); diff != "" {
		t.Error(diff)
	}
	if got, err := translate("prod", "", ""); err != nil || got.Magnum != nil {
		t.Errorf("with no group flags, got %+v, %v", got, err)
	}

	for _, test := range []struct{ cluster, nodes, discovery, phrase string }{
		{"", "1:2:a", "", "--cluster-name"},
		{"prod", "1:2", "", "--nodes=1:2: want <min>:<max>"},
		{"prod", "1:2:", "", "want <min>:<max>"},
		{"prod", "a:1:2", "", "whole numbers"},
		{"prod", "3:2:a", "", "min 3 and max 2"},
		{"prod", "", "magnum:role=a,", "want magnum:role="},
		{"prod", "", "asg:tag=a", "want magnum:role="},
	} {
		if _, err := translate(test.cluster, test.nodes, test.discovery); err == nil || !strings.Contains(err.Error(), test.phrase) {
			t.Errorf("%+v gave %v", test, err)
		}
	}
}

func TestEachWrongGroupSettingIsNamed(t *testing.T) {
	settings := openstack.Settings{Groups: openstack.Groups{
		Magnum: &openstack.Magnum{
			DiscoverRoles: []string{""}, Timing: openstack.Timing{PollInterval: 3 * time.Minute},
			Groups: []openstack.MagnumGroup{{Name: "a"}, {Name: "a", Group: cloudprovider.Group{Min: 1}}},
		},
		Heat: []openstack.HeatGroup{{Name: "x", Stack: "s"}, {Name: "y", Stack: "s"}, {Name: "x", Timing: openstack.Timing{PollInterval: -1}}},
	}}
	got := fmt.Sprint(settings.Validate())
	for _, line := range []string{
		"magnum: cluster is empty", "magnum: resizeTimeout: 2m0s must be longer", "magnum: discoverRoles: a role is empty",
		"magnum: groups[1]: min 1 and max 0", `magnum: groups[1]: node group "a" is listed twice`,
		`heat[1]: stack "s" already has the group "x"`, "heat[2]: stack is empty", "heat[2]: pollInterval", `heat[2]: name "x" is used twice`,
	} {
		if !strings.Contains(got, line) {
			t.Errorf("%q is missing from\n%s", line, got)
		}
	}
}

func TestDoctorJudgesEachGroupOnItsOwn(t *testing.T) {
	world := openstacksim.NewWorld(sim.Layout{Groups: []sim.Group{{Name: "workers", Max: 9, Size: 2}}})
	world.SetLimits("workers", 1, 5)
	world.SetClusterCreator("a-colleague")
	world.Destroy(world.Servers()[0].ID)
	example, err := os.ReadFile("../../../deploy/examples/heat/workers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	world.AddStack(openstacksim.Stack{Name: "good", Resource: "workers", Template: string(example), Parameters: map[string]string{"flavor": "retired"}})
	world.AddStack(openstacksim.Stack{Name: "bad", Resource: "workers", Template: strings.Replace(string(example), "{get_param: remove}", "[]", 1)})
	section, variables := world.Settings(sim.URL)
	settings := section.(*openstack.Settings)
	settings.Heat = []openstack.HeatGroup{{Name: "bad", Stack: "bad"}, {Name: "good", Stack: "good"}}
	wire := sim.NewTestWire(t, world)
	opened, err := settings.Open(cloudprovider.Env{
		Getenv: func(name string) string { return variables[name] }, Log: slog.New(slog.DiscardHandler),
		Transport: func(http.RoundTripper) http.RoundTripper { return wire },
	})
	if err != nil {
		t.Fatal(err)
	}

	var report strings.Builder
	for _, finding := range opened.Check(t.Context()) {
		fmt.Fprintf(&report, "%s: %s: %s\n", finding.Severity, finding.Check, finding.Message)
	}
	magnumGroup := "Magnum group " + world.GroupID("workers")
	for _, line := range []string{
		"ok: Magnum cluster lab", "warning: Magnum cluster lab: user demo did not create it",
		"ok: " + magnumGroup, "warning: " + magnumGroup + ": Magnum's min_node_count", "warning: " + magnumGroup + ": member 0: server",
		"failure: Heat group bad: the template of stack bad: workers needs `removal_policies", "ok: Heat group good", "warning: Heat group good: no flavor",
	} {
		if !strings.Contains(report.String(), line) {
			t.Errorf("%q is missing from\n%s", line, &report)
		}
	}
	for _, request := range wire.Requests() {
		if request.Method != http.MethodGet && !strings.HasSuffix(request.Path, "/auth/tokens") {
			t.Errorf("doctor sent %s %s", request.Method, request.Path)
		}
	}
}
