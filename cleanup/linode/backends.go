package linode

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
)

// The keys of a Backend's Settings.
const (
	weightKey = "weight"
	modeKey   = "mode"
	subnetKey = "subnet"
)

// balancers changes one backend at a time. Rebuilding a config would race with
// the controller manager, and needs a TLS key that the API never gives back.
type balancers struct {
	client *linodeclient.Client
	memory *memory
}

func (b balancers) RemoveBackend(ctx context.Context, backend cleanup.Backend) error {
	port, portErr := portOf(backend)
	id, idErr := parseID("backend", backend.ID)
	if err := cmp.Or(portErr, idErr); err != nil {
		return err
	}
	// A backend keeps its id when someone points it elsewhere.
	node, err := b.client.Backend(ctx, port, id)
	if err == nil && pointsAt(*node, backend) {
		err = b.client.DeleteBackend(ctx, port, id)
	}
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

func (b balancers) AddBackend(ctx context.Context, backend cleanup.Backend) error {
	port, err := portOf(backend)
	if err != nil {
		return err
	}
	nodes, err := b.client.Backends(ctx, port)
	if err != nil || slices.ContainsFunc(nodes, func(node linodego.NodeBalancerNode) bool { return pointsAt(node, backend) }) {
		return err
	}
	// An absent setting reads as zero, which linodego leaves out.
	weight, _ := strconv.Atoi(backend.Settings[weightKey])
	subnet, _ := strconv.Atoi(backend.Settings[subnetKey])
	return b.client.CreateBackend(ctx, port, linodego.NodeBalancerNodeCreateOptions{
		Address:  targetOf(backend).String(),
		Label:    backend.Name,
		Weight:   weight,
		Mode:     linodego.NodeMode(backend.Settings[modeKey]),
		SubnetID: subnet,
	})
}

func portOf(backend cleanup.Backend) (linodeclient.Port, error) {
	balancer, balancerErr := parseID("NodeBalancer", backend.Balancer)
	config, configErr := parseID("NodeBalancer config", backend.Pool)
	return linodeclient.Port{Balancer: balancer, Config: config}, cmp.Or(balancerErr, configErr)
}

func targetOf(backend cleanup.Backend) netip.AddrPort {
	return netip.AddrPortFrom(backend.Address.IP, uint16(backend.Port)) //nolint:gosec // A port fits.
}

func pointsAt(node linodego.NodeBalancerNode, backend cleanup.Backend) bool {
	target, err := netip.ParseAddrPort(node.Address)
	return err == nil && target == targetOf(backend)
}
