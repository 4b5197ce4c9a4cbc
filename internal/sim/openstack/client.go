package openstack

import (
	"net/http"

	cloud "github.com/tidyscale/tidyscale/internal/cloud/openstack"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// Connect returns the product's own client, with the cluster's trust, and the
// wire between it and this cloud.
func (c *Cloud) Connect() (*cloud.Client, *sim.Wire) { return Connect(c) }

// Connect is [Cloud.Connect] for a handler that stands in front of a Cloud.
func Connect(front http.Handler) (*cloud.Client, *sim.Wire) {
	wire := sim.NewWire(front)
	client, err := cloud.New(cloud.Config{
		AuthURL: sim.URL + AuthPath, Transport: wire,
		Credentials: func() (cloud.Credentials, error) {
			return cloud.Credentials{User: cloud.Ref{ID: TrusteeID}, Password: TrusteePassword, TrustID: TrustID}, nil
		},
	})
	if err != nil {
		panic(err)
	}
	return client, wire
}
