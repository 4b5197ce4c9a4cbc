package magnum_test

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	openstacksim "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
	"github.com/tidyscale/tidyscale/nodegroups/magnum"
)

func resources(pairs ...string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for i := 0; i < len(pairs); i += 2 {
		list[corev1.ResourceName(pairs[i])] = resource.MustParse(pairs[i+1])
	}
	return list
}

func TestTemplateIsTheNodeThatMagnumWouldMake(t *testing.T) {
	for name, test := range map[string]struct {
		parameters map[string]string
		want       nodegroups.Template
	}{
		"defaults": {want: nodegroups.Template{
			Capacity: resources("cpu", "2", "memory", "3904Mi", "ephemeral-storage", "36Gi"),
			Reserved: resources("memory", "100Mi", "ephemeral-storage", "3865470566"),
		}},
		"boot volume, zone and draino": {
			map[string]string{
				"boot_volume_size": "100", "availability_zone": "az-2", "volume_driver": "cinder", "cinder_csi_enabled": "True",
				"auto_healing_enabled": "True", "auto_healing_controller": "draino",
			},
			nodegroups.Template{
				Capacity: resources("cpu", "2", "memory", "3904Mi", "ephemeral-storage", "90Gi"),
				Reserved: resources("memory", "100Mi", "ephemeral-storage", "9Gi"),
				Labels:   map[string]string{corev1.LabelTopologyZone: "az-2", "topology.cinder.csi.openstack.org/zone": "az-2", "draino-enabled": "true"},
			},
		},
		"kubelet options": {
			map[string]string{"kubelet_options": `--node-labels=a=1,b= --v 2 --node-labels c=3 --max-pods=50 --register-with-taints=spot=yes:NoSchedule,gpu:NoExecute ` +
				`--kube-reserved="cpu=200m,memory=500Mi,pid=100" --system-reserved cpu=100m,memory=lots --eviction-hard='memory.available<25%,imagefs.available<5%'`},
			nodegroups.Template{
				Capacity: resources("cpu", "2", "memory", "3904Mi", "ephemeral-storage", "36Gi", "pods", "50"),
				Reserved: resources("cpu", "300m", "memory", "1476Mi"),
				Labels:   map[string]string{"a": "1", "b": "", "c": "3"},
				Taints:   []corev1.Taint{{Key: "spot", Value: "yes", Effect: corev1.TaintEffectNoSchedule}, {Key: "gpu", Effect: corev1.TaintEffectNoExecute}},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := openstacksim.New(0)
			cloud.AddNodeGroup(openstacksim.NodeGroup{Name: "empty", Role: "batch", Max: 3, Parameters: test.parameters})
			client, _ := cloud.Connect(t)
			specs, err := magnum.NewSource(client, magnum.Config{Cluster: openstacksim.ClusterName, Roles: []string{"batch"}}).Groups(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			labels := map[string]string{
				"magnum.openstack.org/nodegroup": "empty", "magnum.openstack.org/role": "batch",
				corev1.LabelInstanceTypeStable: openstacksim.FlavorName, corev1.LabelTopologyRegion: openstacksim.Region,
			}
			maps.Copy(labels, test.want.Labels)
			test.want.Labels = labels
			got, err := specs[0].Driver.Template(t.Context())
			if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
				t.Error(err, diff)
			}
		})
	}
}
