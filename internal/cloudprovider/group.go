package cloudprovider

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidyscale/tidyscale/nodegroups"
)

// Group holds the settings that a node group has in every cloud. Each cloud
// inlines it in its own group type.
type Group struct {
	Min         int               `yaml:"min" doc:"Fewest nodes that scaling down leaves."`
	Max         int               `yaml:"max" required:"true" doc:"Most nodes that scaling up reaches."`
	Labels      map[string]string `yaml:"labels,omitempty" doc:"Labels that the group's Nodes get. They describe Nodes to the autoscaler and are not applied to them."`
	Taints      []Taint           `yaml:"taints,omitempty" doc:"Taints that the group's Nodes get, likewise."`
	Capacity    map[string]string `yaml:"capacity,omitempty" doc:"Extended resources, and corrections to what the cloud says of cpu, memory, ephemeral-storage and pods."`
	Reserved    map[string]string `yaml:"reserved,omitempty" doc:"What the kubelet keeps from pods: kube-reserved, system-reserved and the eviction threshold together."`
	HourlyPrice float64           `yaml:"hourlyPrice,omitempty" doc:"Price of one node for the price expander, in place of the cloud's."`
	Autoscaler  Options           `yaml:"autoscaler,omitempty" doc:"Overrides of the autoscaler's own flags. Avoid them with autoscaler 1.35 and later, which then allows new nodes no time to start."`
}

// Taint is a Kubernetes taint.
type Taint struct {
	Key    string `yaml:"key" required:"true" doc:"The taint's key."`
	Value  string `yaml:"value,omitempty" doc:"The taint's value."`
	Effect string `yaml:"effect" required:"true" enum:"NoSchedule,PreferNoSchedule,NoExecute" doc:"The taint's effect."`
}

// Options is [nodegroups.Options] as it is written in a file.
type Options struct {
	ScaleDownUtilizationThreshold    *float64       `yaml:"scaleDownUtilizationThreshold,omitempty" doc:"Share of a node's CPU and memory below which it may be removed."`
	ScaleDownGPUUtilizationThreshold *float64       `yaml:"scaleDownGPUUtilizationThreshold,omitempty" doc:"The same for GPUs."`
	ScaleDownUnneededTime            *time.Duration `yaml:"scaleDownUnneededTime,omitempty" doc:"How long a node must be unneeded before it is removed."`
	ScaleDownUnreadyTime             *time.Duration `yaml:"scaleDownUnreadyTime,omitempty" doc:"The same for a node that is not Ready."`
	MaxNodeProvisionTime             *time.Duration `yaml:"maxNodeProvisionTime,omitempty" doc:"How long a new machine may take to join."`
	ZeroOrMaxNodeScaling             *bool          `yaml:"zeroOrMaxNodeScaling,omitempty" doc:"Scale only between zero and the maximum."`
	IgnoreDaemonSetsUtilization      *bool          `yaml:"ignoreDaemonSetsUtilization,omitempty" doc:"Leave DaemonSet pods out of a node's utilization."`
}

// Validate reports everything that is wrong with the settings.
func (g Group) Validate() error {
	_, err := g.Spec("", nil)
	return err
}

// Spec joins the settings with a group's id and driver.
func (g Group) Spec(id string, driver nodegroups.Driver) (nodegroups.Spec, error) {
	capacity, capacityErr := quantities("capacity", g.Capacity)
	reserved, reservedErr := quantities("reserved", g.Reserved)
	taints, taintsErr := taints(g.Taints)
	errs := []error{capacityErr, reservedErr, taintsErr, g.Autoscaler.validate()}
	if g.Min < 0 || g.Max < g.Min || g.Max > math.MaxInt32 {
		errs = append(errs, fmt.Errorf("min %d and max %d: need 0 <= min <= max <= %d", g.Min, g.Max, math.MaxInt32))
	}
	if !(g.HourlyPrice >= 0) || math.IsInf(g.HourlyPrice, 0) {
		errs = append(errs, fmt.Errorf("hourlyPrice: %v is not a price", g.HourlyPrice))
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		errs = append(errs, checkPair("labels", key, g.Labels[key]))
	}
	return nodegroups.Spec{
		ID: id, Min: g.Min, Max: g.Max, Driver: driver,
		Shape:   nodegroups.Template{Capacity: capacity, Reserved: reserved, Labels: g.Labels, Taints: taints, HourlyPrice: g.HourlyPrice},
		Options: nodegroups.Options(g.Autoscaler),
	}, errors.Join(errs...)
}

func (o Options) validate() error {
	for _, share := range []*float64{o.ScaleDownUtilizationThreshold, o.ScaleDownGPUUtilizationThreshold} {
		if share != nil && !(*share >= 0 && *share <= 1) {
			return fmt.Errorf("autoscaler: threshold %v is not between 0 and 1", *share)
		}
	}
	for _, d := range []*time.Duration{o.ScaleDownUnneededTime, o.ScaleDownUnreadyTime, o.MaxNodeProvisionTime} {
		if d != nil && *d <= 0 {
			return fmt.Errorf("autoscaler: time %v must be above zero, or the autoscaler deletes nodes as they boot", *d)
		}
	}
	return nil
}

func quantities(setting string, given map[string]string) (corev1.ResourceList, error) {
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := checkPair(setting, name, ""); err != nil {
			return nil, err
		}
		quantity, err := resource.ParseQuantity(given[name])
		if err != nil || quantity.Sign() < 0 {
			return nil, fmt.Errorf("%s: %s: %q is not a quantity such as 300m or 600Mi", setting, name, given[name])
		}
		list[corev1.ResourceName(name)] = quantity
	}
	return list, nil
}

func taints(given []Taint) ([]corev1.Taint, error) {
	var list []corev1.Taint
	for _, t := range given {
		if err := checkPair("taints", t.Key, t.Value); err != nil {
			return nil, err
		}
		effect := corev1.TaintEffect(t.Effect)
		if effect != corev1.TaintEffectNoSchedule && effect != corev1.TaintEffectPreferNoSchedule && effect != corev1.TaintEffectNoExecute {
			return nil, fmt.Errorf("taints: %s: effect %q is not NoSchedule, PreferNoSchedule or NoExecute", t.Key, t.Effect)
		}
		list = append(list, corev1.Taint{Key: t.Key, Value: t.Value, Effect: effect})
	}
	return list, nil
}

func checkPair(setting, key, value string) error {
	if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
		return fmt.Errorf("%s: %q: %s", setting, key, strings.Join(problems, "; "))
	}
	return nil
}
