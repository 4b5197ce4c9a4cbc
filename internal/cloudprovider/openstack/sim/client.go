package openstacksim

import (
	"net/http"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// Connect returns the product's own client, with the cluster's trust, and the
// wire between it and this cloud. An endpoint that the simulator lacks fails t,
// which may be nil for a caller that checks every error itself.
func (c *Cloud) Connect(t sim.Test) (*openstackclient.Client, *sim.Wire) { return Connect(t, c) }

// Connect is [Cloud.Connect] for a handler that stands in front of a Cloud.
func Connect(t sim.Test, front http.Handler) (*openstackclient.Client, *sim.Wire) {
	wire := sim.NewWire(front)
	if t != nil {
		wire.FailOnUnsimulated(t)
	}
	client, err := openstackclient.New(openstackclient.Config{
		AuthURL: sim.URL + AuthPath, Transport: wire,
		Credentials: func() (openstackclient.Credentials, error) {
			return openstackclient.Credentials{User: openstackclient.Ref{ID: TrusteeID}, Password: TrusteePassword, TrustID: TrustID}, nil
		},
	})
	if err != nil {
		panic(err)
	}
	return client, wire
}
