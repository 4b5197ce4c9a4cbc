// Package occm gives the in-memory CCM the habits of OpenStack's own, release
// 1.31.1, with manage-security-groups on. Like the real one it goes through the
// API, so it meets a busy load balancer and can lose another writer's change.
package occm

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/gophercloud/gophercloud/v2"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/sim/ccm"
	"github.com/tidyscale/tidyscale/internal/sim/cluster"
)

// Settings are OCCM's flags and its cloud-config.
type Settings struct {
	ClusterName, RouterID, SubnetID string
	// Provider is lb-provider. With ovn, a sync of the Nodes wipes the rules.
	Provider string
	// Serial is provider-requires-serial-api-calls.
	Serial bool
	// Cluster is where a load balancer that it creates is published. It may be
	// nil if every Service has one already.
	Cluster *cluster.Cluster
}

// New signs in, and returns the cloud's part of a CCM's configuration.
func New(client *openstackclient.Client, settings Settings) (ccm.Config, error) {
	neutron, err := client.Network(context.Background())
	if err != nil {
		return ccm.Config{}, err
	}
	octavia, err := client.Octavia(context.Background())
	if err != nil {
		return ccm.Config{}, err
	}
	p := provider{Settings: settings, neutron: neutron, octavia: octavia}
	return ccm.Config{LoadBalancers: balancers{p}, Routes: routes{p}, AnyLabelValueExcludes: true}, nil
}

type provider struct {
	Settings
	neutron, octavia *gophercloud.ServiceClient
}

type object = map[string]any

type port struct {
	ID       string
	Groups   []string `json:"security_groups"`
	Secured  bool     `json:"port_security_enabled"`
	Pairs    []pair   `json:"allowed_address_pairs"`
	FixedIPs []struct {
		IP netip.Addr `json:"ip_address"`
	} `json:"fixed_ips"`
}

type pair struct {
	IP string `json:"ip_address"`
}

// portAt returns nil if no port has the address.
func (p provider) portAt(ip netip.Addr) (*port, error) {
	ports, err := list[port](p.neutron, nil, "ports")
	for _, found := range ports {
		if found.FixedIPs[0].IP == ip {
			return &found, nil
		}
	}
	return nil, err
}

func list[T any](service *gophercloud.ServiceClient, query url.Values, path ...string) ([]T, error) {
	return openstackclient.List[T](context.Background(), service, query, path...)
}

func get[T any](service *gophercloud.ServiceClient, key string, path ...string) (T, error) {
	return openstackclient.Get[T](context.Background(), service, key, path...)
}

func send(service *gophercloud.ServiceClient, method, path string, body, reply any) error {
	_, err := service.Request(context.Background(), method, service.ServiceURL(path), &gophercloud.RequestOpts{ //nolint:bodyclose // The SDK closes it.
		JSONBody: body, JSONResponse: reply, OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent},
	})
	return openstackclient.Classify(err)
}

// create returns the new resource's id.
func create(service *gophercloud.ServiceClient, path, key string, fields any) (string, error) {
	var reply map[string]struct{ ID string }
	err := send(service, http.MethodPost, path, object{key: fields}, &reply)
	return reply[key].ID, err
}
