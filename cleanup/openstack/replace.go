package openstack

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// replacePatience is how long we compete with other writers of one list.
const replacePatience = 10 * time.Second

// listUpdate is the body that replaces one list of a resource, such as
// {"port": {"security_groups": [...]}}.
type listUpdate[T any] map[string]map[string][]T

// replaceList writes a list back unless the resource has changed since it was
// read at that revision. The caller must read it again either way: a refusal is
// no error here, and simultaneous writers can all get 200, since If-Match is no
// strict compare-and-swap.
func replaceList[T any](ctx context.Context, neutron *gophercloud.ServiceClient, revision *int, update listUpdate[T], path ...string) error {
	options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}}
	if revision != nil {
		options.MoreHeaders = map[string]string{"If-Match": fmt.Sprintf("revision_number=%d", *revision)}
	}
	_, err := neutron.Put(ctx, openstackclient.URL(neutron, path...), update, nil, options) //nolint:bodyclose // The SDK closes it.
	err = openstackclient.Classify(err)
	if openstackclient.Status(err) == http.StatusPreconditionFailed {
		return nil
	}
	return err
}
