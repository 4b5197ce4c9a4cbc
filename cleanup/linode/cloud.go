// Package linode lets package cleanup see a Linode account's machines and
// NodeBalancers. It has no router: a VPC's routes belong to the interface of
// the Linode that they lead to.
package linode

import (
	"strconv"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// New returns the account's cleanup adapters.
func New(client *linodeclient.Client) cleanup.Cloud {
	return cleanup.Cloud{Name: "linode", Naming: linodeclient.Naming, Machines: machines{client}, Balancers: balancers{client, newMemory()}}
}

func parseID(kind, id string) (int, error) {
	number, err := strconv.Atoi(id)
	if err != nil || number <= 0 {
		return 0, fault.Errorf(fault.Permanent, "%q is not the id of a %s", id, kind)
	}
	return number, nil
}

// text reads a nullable field.
func text(field *string) string {
	if field == nil {
		return ""
	}
	return *field
}
