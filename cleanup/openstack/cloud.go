// Package openstack reads and removes what points at a Nova server: Neutron
// routes and address pairs, and Octavia members. It also puts back the members
// and security-group rules that openstack-cloud-controller-manager (OCCM) would
// have made.
//
// The Network of every address here is the id of its subnet.
package openstack

import (
	"github.com/tidyscale/tidyscale/cleanup"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// Options is what the cloud can't be asked.
type Options struct {
	// Routers are the ids of the routers that carry pod routes.
	Routers []string
	// MaxRoutes is Neutron's max_routes.
	MaxRoutes int
	// NoBalancers leaves Octavia alone.
	NoBalancers bool
	// NodeSelector and MemberSubnet are OCCM's defaults for a Service that has
	// no annotation of its own.
	NodeSelector, MemberSubnet string
	// SerialMembers is OCCM's provider-requires-serial-api-calls. Without it,
	// the names of the existing members decide.
	SerialMembers bool
	// Classes are OCCM's LoadBalancerClass sections, by name.
	Classes map[string]Class
}

// Class holds the subnet-id and member-subnet-id of a LoadBalancerClass.
type Class struct{ Subnet, MemberSubnet string }

// ExclusionMayWipeRules keeps tidyscale from setting the exclusion label. Some releases
// of OCCM delete every Service's node-port rules when it comes or goes.
func (*balancers) ExclusionMayWipeRules() bool { return true }

// New returns a project's adapters. It makes no request.
func New(client *openstackclient.Client, options Options) cleanup.Cloud {
	c := cleanup.Cloud{
		Name:     "openstack",
		Naming:   openstackclient.Naming,
		Machines: machines{client},
		Hooks:    []cleanup.Hook{&addressPairs{client: client}},
	}
	if len(options.Routers) > 0 {
		c.Router = &router{client: client, options: options}
	}
	if !options.NoBalancers {
		c.Balancers = &balancers{client: client, options: options}
	}
	return c
}
