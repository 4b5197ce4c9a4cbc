package linode

import (
	"context"
	"maps"
	"math"
	"strconv"

	"github.com/linode/linodego"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidyscale/tidyscale/nodegroups"
)

const (
	mebibyte = 1 << 20
	// The kubelet of a 4 GiB Linode reports 4022024 KiB. The kernel keeps a
	// smaller share of larger ones, so for them this errs low.
	reportedKiB, advertisedKiB = 4022024, 4 << 20
	// The kubelet's default eviction thresholds, which are all that LKE reserves.
	evictionMemory      = 100 * mebibyte
	evictionDiskPercent = 10
	// filesystemPercent is an estimate of what formatting leaves of a disk.
	filesystemPercent = 95
)

// template describes the next node of a pool. One without an id is yet to be made.
func (c *Cluster) template(ctx context.Context, pool *linodego.LKENodePool) (nodegroups.Template, error) {
	cluster, err := c.describe(ctx)
	if err != nil {
		return nodegroups.Template{}, err
	}
	plan, err := c.types.get(ctx, pool.Type, c.client.Type)
	if err != nil {
		return nodegroups.Template{}, misnamed(err, "Linode type")
	}

	diskMiB := plan.Disk
	for _, extra := range pool.Disks {
		diskMiB -= extra.Size
	}
	disk := int64(max(diskMiB, 0)) * mebibyte * filesystemPercent / 100
	template := nodegroups.Template{
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewQuantity(int64(plan.VCPUs), resource.DecimalSI),
			corev1.ResourceMemory:           bytes(int64(plan.Memory) * 1024 * reportedKiB / advertisedKiB * 1024),
			corev1.ResourceEphemeralStorage: bytes(disk),
		},
		Reserved: corev1.ResourceList{
			corev1.ResourceMemory:           bytes(evictionMemory),
			corev1.ResourceEphemeralStorage: bytes(disk * evictionDiskPercent / 100),
		},
		Labels: map[string]string{
			corev1.LabelInstanceTypeStable: pool.Type,
			corev1.LabelTopologyRegion:     cluster.Region,
			"topology.linode.com/region":   cluster.Region,
		},
		HourlyPrice: hourlyPrice(plan, cluster.Region),
	}
	if plan.GPUs > 0 {
		template.Capacity["nvidia.com/gpu"] = *resource.NewQuantity(int64(plan.GPUs), resource.DecimalSI)
	}
	if pool.ID != 0 {
		template.Labels["lke.linode.com/pool-id"] = strconv.Itoa(pool.ID)
	}
	maps.Copy(template.Labels, pool.Labels)
	for _, taint := range pool.Taints {
		template.Taints = append(template.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	return template, nil
}

func bytes(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.BinarySI) }

func hourlyPrice(plan *linodego.LinodeType, region string) float64 {
	var price float32
	if plan.Price != nil {
		price = plan.Price.Hourly
	}
	for _, regional := range plan.RegionPrices {
		if regional.ID == region {
			price = regional.Hourly
		}
	}
	// linodego reads prices as float32, in which 0.036 is 0.035999998.
	return math.Round(float64(price)*1e5) / 1e5
}
