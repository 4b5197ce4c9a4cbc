package linode

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// reach is how a NodeBalancer gets to its nodes: by private address if nothing is set.
type reach struct {
	ipv6 bool
	// subnet is the one that the CCM names with every backend.
	subnet *linodeclient.Attachment
	// problem says why the CCM can't add any backend.
	problem string
}

// reachOf goes by the Service and then by the backends that are there, since
// the rest is in flags of the CCM that nobody else can read.
func (b balancers) reachOf(ctx context.Context, service *corev1.Service, v *view) (reach, error) {
	choice, chosen := service.Annotations[ipv6BackendsAnnotation]
	ipv6, _ := strconv.ParseBool(choice)
	hasIPv4 := slices.ContainsFunc(v.backends, func(backend cleanup.Backend) bool { return backend.Address.IP.Is4() })
	if !chosen {
		ipv6 = len(v.backends) > 0 && !hasIPv4
	}
	if ipv6 {
		return reach{ipv6: true}, nil
	}
	if hasIPv4 {
		return v.backendSubnet(service, v.vpcs), nil
	}
	attached, err := b.attachments(ctx, v.balancer.ID)
	// An account without VPC NodeBalancers lacks the endpoint.
	if err != nil && !fault.Is(err, fault.NotFound) {
		return reach{}, err
	}
	return v.backendSubnet(service, attached), nil
}

// backendSubnet prefers the one that the Service names, and then one in use.
func (v *view) backendSubnet(service *corev1.Service, attached []linodeclient.Attachment) reach {
	subnets := slices.DeleteFunc(slices.Clone(attached), func(a linodeclient.Attachment) bool { return a.Purpose == "frontend" })
	if len(subnets) == 0 {
		return reach{}
	}
	if annotated, ok := service.Annotations[backendSubnetAnnotation]; ok {
		id, _ := strconv.Atoi(annotated)
		if i := slices.IndexFunc(subnets, func(a linodeclient.Attachment) bool { return a.Subnet == id }); i >= 0 {
			return reach{subnet: &subnets[i]}
		}
		return reach{problem: fmt.Sprintf("the annotation %s names no backend subnet of NodeBalancer %s; set it to %d or remove it",
			backendSubnetAnnotation, v.balancer.Label, subnets[0].Subnet)}
	}
	inUse := slices.IndexFunc(subnets, func(a linodeclient.Attachment) bool {
		return slices.ContainsFunc(v.backends, func(backend cleanup.Backend) bool { return backend.Settings[subnetKey] == strconv.Itoa(a.Subnet) })
	})
	return reach{subnet: &subnets[max(inUse, 0)]}
}
