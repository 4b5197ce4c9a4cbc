package heat

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// Server is what a stack asks of Nova for each member.
type Server struct {
	// Flavor is a name or an id.
	Flavor string
	// Zone is empty if Nova chooses.
	Zone string
	// VolumeGiB is the size of the boot volume, or zero for the flavor's disk.
	VolumeGiB int
}

const (
	mib = 1 << 20
	gib = 1 << 30
)

// Template describes the Node of such a server, with the labels that
// openstack-cloud-controller-manager gives it and the kubelet's default
// eviction thresholds.
func (s Server) Template(ctx context.Context, client *openstackclient.Client) (nodegroups.Template, error) {
	nova, err := client.Compute(ctx)
	if err != nil {
		return nodegroups.Template{}, err
	}
	flavor, err := findFlavor(ctx, nova, s.Flavor)
	if err != nil {
		return nodegroups.Template{}, err
	}
	specs, err := flavors.ListExtraSpecs(ctx, nova, url.PathEscape(flavor.ID)).Extract()
	// Some clouds keep extra specs from their users.
	if err != nil && !gophercloud.ResponseCodeIs(err, http.StatusForbidden) {
		return nodegroups.Template{}, fmt.Errorf("reading the extra specs of flavor %s: %w", flavor.Name, openstackclient.Classify(err))
	}
	// The kernel and the file system take their share before the kubelet counts.
	// Both estimates err low: too roomy a template buys nodes that the pod won't fit.
	memory := max(0, int64(flavor.RAM)*98/100-110) * mib
	template := nodegroups.Template{
		Capacity: gpus(specs),
		Reserved: corev1.ResourceList{corev1.ResourceMemory: *quantity.NewQuantity(100*mib, quantity.BinarySI)},
		Labels:   s.labels(flavor, client.Region()),
	}
	template.Capacity[corev1.ResourceCPU] = *quantity.NewQuantity(int64(flavor.VCPUs), quantity.DecimalSI)
	template.Capacity[corev1.ResourceMemory] = *quantity.NewQuantity(memory, quantity.BinarySI)
	if disk := int64(cmp.Or(s.VolumeGiB, flavor.Disk)) * gib * 9 / 10; disk > 0 {
		template.Capacity[corev1.ResourceEphemeralStorage] = *quantity.NewQuantity(disk, quantity.BinarySI)
		template.Reserved[corev1.ResourceEphemeralStorage] = *quantity.NewQuantity(disk/10, quantity.BinarySI)
	}
	return template, nil
}

func (s Server) labels(flavor flavors.Flavor, region string) map[string]string {
	isLabel := func(value string) bool { return value != "" && len(validation.IsValidLabelValue(value)) == 0 }
	instanceType := flavor.Name
	if !isLabel(instanceType) {
		instanceType = flavor.ID
	}
	// An administrator may write zone:host.
	zone, _, _ := strings.Cut(s.Zone, ":")
	labels := map[string]string{}
	for key, value := range map[string]string{corev1.LabelInstanceTypeStable: instanceType, corev1.LabelTopologyRegion: region, corev1.LabelTopologyZone: zone} {
		if isLabel(value) {
			labels[key] = value
		}
	}
	return labels
}

// findFlavor tries the id first, as Heat does. Nova has no look-up by name.
func findFlavor(ctx context.Context, nova *gophercloud.ServiceClient, nameOrID string) (flavors.Flavor, error) {
	flavor, err := flavors.Get(ctx, nova, url.PathEscape(nameOrID)).Extract()
	if err == nil {
		return *flavor, nil
	}
	if !gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return flavors.Flavor{}, fmt.Errorf("reading flavor %s: %w", nameOrID, openstackclient.Classify(err))
	}
	pages, err := flavors.ListDetail(nova, flavors.ListOpts{AccessType: flavors.AllAccess}).AllPages(ctx)
	if err != nil {
		return flavors.Flavor{}, fmt.Errorf("listing flavors: %w", openstackclient.Classify(err))
	}
	all, err := flavors.ExtractFlavors(pages)
	if err != nil {
		return flavors.Flavor{}, fault.Errorf(fault.TryLater, "listing flavors: %w", err)
	}
	i := slices.IndexFunc(all, func(f flavors.Flavor) bool { return f.Name == nameOrID })
	if i < 0 {
		return flavors.Flavor{}, fault.Errorf(fault.Permanent, "no flavor has the name or id %q: compare `openstack flavor list`", nameOrID)
	}
	return all[i], nil
}

// A PCI alias is whatever the cloud's operator called it, and may as well be a
// network card or a GPU's sound device. Only names that say GPU are counted.
var (
	nvidiaAlias = regexp.MustCompile(`(?i)gpu|nvidia|tesla|quadro|rtx|gtx|(^|[^a-z0-9])(g?[abhklptv]\d{1,4}[gs]?)($|[^a-z0-9])`)
	amdAlias    = regexp.MustCompile(`(?i)amd|radeon|instinct|mi\d{2,3}`)
	otherAlias  = regexp.MustCompile(`(?i)audio|snd|sound|usb|nic|nvme|switch`)
)

func gpus(specs map[string]string) corev1.ResourceList {
	const nvidia, amd = "nvidia.com/gpu", "amd.com/gpu"
	list := corev1.ResourceList{}
	add := func(kind corev1.ResourceName, count string) {
		if n, err := strconv.ParseInt(strings.TrimSpace(count), 10, 32); err == nil && n > 0 {
			sum := list[kind]
			list[kind] = *quantity.NewQuantity(sum.Value()+n, quantity.DecimalSI)
		}
	}
	for request := range strings.SplitSeq(specs["pci_passthrough:alias"], ",") {
		switch alias, count, _ := strings.Cut(request, ":"); {
		case otherAlias.MatchString(alias):
		case amdAlias.MatchString(alias):
			add(amd, count)
		case nvidiaAlias.MatchString(alias):
			add(nvidia, count)
		}
	}
	if len(list) == 0 {
		add(nvidia, cmp.Or(specs["resources:VGPU"], specs["resources:PGPU"]))
	}
	return list
}
