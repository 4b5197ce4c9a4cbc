package magnum

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/containerinfra/v1/clusters"
	magnumgroups "github.com/gophercloud/gophercloud/v2/openstack/containerinfra/v1/nodegroups"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/nodegroups/heat"
)

// Each call asks for the lowest microversion that has it, so that old clouds
// work and newer ones keep the fields that we read.
const (
	withNodeGroups = "1.9"
	withZeroNodes  = "1.10"
)

type nodeGroup = magnumgroups.NodeGroup

// api makes Magnum's calls about one cluster.
type api struct {
	client *openstackclient.Client
	// cluster is a name or a UUID.
	cluster string
}

// call runs a request at a microversion, and names and classifies its error.
func (a api) call(ctx context.Context, version, doing string, request func(service *gophercloud.ServiceClient, cluster string) error) error {
	service, err := a.client.Magnum(ctx)
	if err != nil {
		return err
	}
	service.Microversion = version
	switch err := request(service, url.PathEscape(a.cluster)); {
	case err == nil:
		return nil
	case gophercloud.ResponseCodeIs(err, http.StatusNotAcceptable):
		return fault.Errorf(fault.Permanent, "%s cluster %s needs Magnum's API %s, which this cloud lacks", doing, a.cluster, version)
	default:
		return fmt.Errorf("%s cluster %s: %w", doing, a.cluster, openstackclient.Classify(err))
	}
}

func (a api) getCluster(ctx context.Context) (cluster *clusters.Cluster, err error) {
	err = a.call(ctx, withNodeGroups, "reading", func(service *gophercloud.ServiceClient, id string) error {
		cluster, err = clusters.Get(ctx, service, id).Extract()
		return err
	})
	return cluster, err
}

// listGroups leaves out each group's limits and status reason.
func (a api) listGroups(ctx context.Context) (groups []nodeGroup, err error) {
	err = a.call(ctx, withNodeGroups, "listing the node groups of", func(service *gophercloud.ServiceClient, id string) error {
		pages, err := magnumgroups.List(service, id, nil).AllPages(ctx)
		if err == nil {
			groups, err = magnumgroups.ExtractNodeGroups(pages)
		}
		return err
	})
	return groups, err
}

func (a api) getGroup(ctx context.Context, uuid string) (group *nodeGroup, err error) {
	err = a.call(ctx, withNodeGroups, "reading node group "+uuid+" of", func(service *gophercloud.ServiceClient, id string) error {
		group, err = magnumgroups.Get(ctx, service, id, uuid).Extract()
		return err
	})
	return group, err
}

func (a api) resize(ctx context.Context, uuid string, resize heat.Resize) error {
	version, doing := withNodeGroups, "resizing"
	if resize.Count == 0 {
		version, doing = withZeroNodes, "emptying a node group of"
	}
	return a.call(ctx, version, doing, func(service *gophercloud.ServiceClient, id string) error {
		return clusters.Resize(ctx, service, id, clusters.ResizeOpts{NodeGroup: uuid, NodeCount: &resize.Count, NodesToRemove: resize.Remove}).Err
	})
}
