package nodegroups_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidyscale/tidyscale/internal/sim/rig"
	"github.com/tidyscale/tidyscale/nodegroups"
)

func TestPricesAndTemplatesFollowTheShape(t *testing.T) {
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	options := rig.Options{Adapt: editing(func(specs []nodegroups.Spec) ([]nodegroups.Spec, error) {
		specs[0].Shape = nodegroups.Template{HourlyPrice: 8, Capacity: amounts("4", "8Gi"), Reserved: amounts("500m", "9Gi")}
		return specs, nil
	})}
	on(t, counted, options, func(t *testing.T, r *rig.Rig) {
		template, err := r.Groups.TemplateNode(r.ID("a"))
		if err != nil {
			t.Fatal(err)
		}
		if left := template.Status.Allocatable; left.Cpu().MilliValue() != 3500 || !left.Memory().IsZero() || left.Pods().Value() != 110 {
			t.Errorf("allocatable: %v", left)
		}
		for _, ref := range []nodegroups.NodeRef{{Name: template.Name + "-123"}, {Name: "renamed", Labels: template.Labels}, r.Ref(r.Servers("a")[0])} {
			if price, err := r.Groups.NodePrice(ref); price != 8 {
				t.Errorf("%s costs %v, %v", ref.Name, price, err)
			}
		}
		_, err = r.Groups.NodePrice(r.Ref(r.Servers("b")[0]))
		expectError(t, err, nodegroups.ErrUnsupported, "hourlyPrice")
		_, err = r.Groups.NodePrice(nodegroups.NodeRef{Name: "stranger", Labels: map[string]string{corev1.LabelOSStable: "linux"}})
		expectError(t, err, nodegroups.ErrInvalid, "like no group")

		quarter := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts("1", "2Gi")}}}}}
		if price, err := r.Groups.PodPrice(quarter); price != 2 {
			t.Errorf("a quarter of the machine costs %v, %v", price, err)
		}
	})
}
