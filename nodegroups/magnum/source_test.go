package magnum_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
	"github.com/tidyscale/tidyscale/nodegroups/magnum"
)

func ranges(specs []nodegroups.Spec) map[string]string {
	all := map[string]string{}
	for _, spec := range specs {
		all[spec.ID] = fmt.Sprintf("%d:%d", spec.Min, spec.Max)
	}
	return all
}

func TestDiscoveryFollowsRolesAndLimits(t *testing.T) {
	cloud := openstacksim.New(0)
	cloud.AddNodeGroup(openstacksim.NodeGroup{Name: group})
	cloud.SetLimits("default-master", 1, 3)
	cloud.AddNodeGroup(openstacksim.NodeGroup{Name: "ingress", Role: "edge", Max: 3})
	gpu, _ := cloud.AddNodeGroup(openstacksim.NodeGroup{Name: "gpu", Role: "compute", Min: 1, Max: 4, Size: 1})
	client, _ := cloud.Connect(t)
	source := magnum.NewSource(client, magnum.Config{Cluster: openstacksim.ClusterName, Roles: []string{"worker", "compute", "master"}})
	want := func(want map[string]string) {
		t.Helper()
		specs, err := source.Groups(t.Context())
		if diff := cmp.Diff(want, ranges(specs)); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	want(map[string]string{"gpu-" + gpu[:8]: "1:4"})

	cloud.SetLimits("gpu", 0, 0)
	late, _ := cloud.AddNodeGroup(openstacksim.NodeGroup{Name: "late", Max: 9})
	want(map[string]string{"late-" + late[:8]: "0:9"})
}

func TestNamedGroupsStayWithinMagnumsLimitsAndOutliveAWrongName(t *testing.T) {
	cloud := openstacksim.New(0)
	worker, _ := cloud.AddNodeGroup(openstacksim.NodeGroup{Name: group})
	extra, _ := cloud.AddNodeGroup(openstacksim.NodeGroup{Name: "extra", Min: 1, Max: 5, Size: 1})
	client, _ := cloud.Connect(t)
	specs, err := magnum.NewSource(client, magnum.Config{Cluster: openstacksim.ClusterName, Groups: []nodegroups.Spec{
		{ID: "exrta", Max: 1}, {ID: "default-master", Max: 3}, {ID: group, Min: 2, Max: 50}, {ID: strings.ToUpper(extra), Max: 10}, {ID: "extra", Max: 2},
	}}).Groups(t.Context())

	if diff := cmp.Diff(map[string]string{group + "-" + worker[:8]: "2:50", "extra-" + extra[:8]: "1:5"}, ranges(specs)); diff != "" {
		t.Fatal(diff)
	}
	for _, phrase := range []string{`"exrta" of Magnum cluster lab does not exist`, "holds the masters", "both by name and by UUID"} {
		if !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q in it", err, phrase)
		}
	}
	observation, err := specs[1].Driver.Observe(t.Context())
	if err != nil || len(observation.Warnings) != 1 || !strings.Contains(observation.Warnings[0], "1 to 5") {
		t.Errorf("got warnings %q, %v", observation.Warnings, err)
	}
}

func TestClusterThatCannotBeScaledSaysWhy(t *testing.T) {
	for _, test := range []struct {
		cluster, stackID string
		class            fault.Class
		phrase           string
	}{
		{"lab/../x?y", "", fault.Permanent, `no Magnum cluster "lab/../x?y"`},
		{openstacksim.ClusterName, "", fault.TryLater, "no stack yet"},
		{openstacksim.ClusterName, "lab-4xkq7w2mzp5e", fault.Permanent, "clusterapi provider"},
	} {
		cloud := openstacksim.New(0)
		cloud.AddNodeGroup(openstacksim.NodeGroup{Name: group, Max: 3})
		cloud.UseClusterAPI(test.stackID)
		client, _ := cloud.Connect(t)
		specs, err := magnum.NewSource(client, magnum.Config{Cluster: test.cluster, Roles: []string{"worker"}}).Groups(t.Context())
		if len(specs) > 0 || !fault.Is(err, test.class) || !strings.Contains(err.Error(), test.phrase) {
			t.Errorf("got %v and %v, want %q", specs, err, test.phrase)
		}
	}
}
