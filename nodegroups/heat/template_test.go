package heat_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/nodegroups/heat"
)

func TestFlavorAndZoneComeFromTheGroupsDefinition(t *testing.T) {
	const flavorLine = "flavor: {get_param: flavor}"
	_, driver := driverFor(t, example(t, flavorLine, flavorLine+"\n          availability_zone: az-1:host7"), heat.Config{Stack: "k8s"})
	template, err := driver.Template(t.Context())
	if err != nil || template.Capacity.Cpu().String() != "2" || template.Labels[corev1.LabelTopologyZone] != "az-1" {
		t.Errorf("got %+v, %v", template, err)
	}

	computed := example(t, flavorLine, "flavor: {get_param: [flavors, worker]}")
	for flavor, phrase := range map[string]string{"": "set the group's flavor", "m1.retired": `no flavor has the name or id "m1.retired"`} {
		_, driver = driverFor(t, computed, heat.Config{Stack: "k8s", Flavor: flavor})
		if _, err := driver.Template(t.Context()); !fault.Is(err, fault.Permanent) || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q in it", err, phrase)
		}
	}
}

func TestFlavorWithoutDiskOrUsableNameIsFoundEitherWay(t *testing.T) {
	cloud := openstacksim.New(0)
	id := cloud.AddFlavor(openstacksim.Flavor{Name: "8 CPU / 32 GB", VCPUs: 8, RAM: 32768})
	client, _ := cloud.Connect(t)
	for _, flavor := range []string{id, "8 CPU / 32 GB"} {
		template, err := heat.Server{Flavor: flavor}.Template(t.Context(), client)
		_, hasDisk := template.Capacity[corev1.ResourceEphemeralStorage]
		if err != nil || template.Capacity.Cpu().String() != "8" || hasDisk || template.Labels[corev1.LabelInstanceTypeStable] != id {
			t.Errorf("%s: got %+v, %v", flavor, template, err)
		}
	}
}

func TestGPUsAreCountedAndOtherDevicesAreNot(t *testing.T) {
	const alias = "pci_passthrough:alias"
	for _, test := range []struct {
		key, value  string
		nvidia, amd int64
	}{
		{"resources:VGPU", "1", 1, 0},
		{alias, "a100:2", 2, 0},
		{alias, "T4:1, nvidia-l40s:2", 3, 0},
		{alias, "rtx6000:1,rtx6000-audio:1", 1, 0},
		{alias, "mi210:4", 0, 4},
		{alias, "mlx5:1,qat:2,x710:1", 0, 0},
		{alias, "gpu:many", 0, 0},
	} {
		cloud := openstacksim.New(0)
		id := cloud.AddFlavor(openstacksim.Flavor{Name: "g1", VCPUs: 8, RAM: 32768, ExtraSpecs: map[string]string{test.key: test.value}})
		client, _ := cloud.Connect(t)
		template, err := heat.Server{Flavor: id}.Template(t.Context(), client)
		nvidia, amd := template.Capacity["nvidia.com/gpu"], template.Capacity["amd.com/gpu"]
		if err != nil || nvidia.Value() != test.nvidia || amd.Value() != test.amd {
			t.Errorf("%s=%s: got %v, %v", test.key, test.value, template.Capacity, err)
		}
	}
}
