package occm

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/internal/sim/ccm"
)

// portLookupTime is how long a new route stands before OCCM finds that its
// gateway has no port.
const portLookupTime = 500 * time.Millisecond

// routes writes the router's whole list without If-Match, as OCCM does where
// Neutron has no extraroute-atomic.
type routes struct{ provider }

type route struct {
	Destination netip.Prefix `json:"destination"`
	NextHop     netip.Addr   `json:"nexthop"`
}

// List takes a gateway for the Node that has its address, dead or alive.
func (r routes) List(nodes []*machine.Node) (all []ccm.Route, err error) {
	present, err := r.read()
	for _, stored := range present {
		found := ccm.Route{Route: sim.Route{Destination: stored.Destination, Gateway: stored.NextHop}}
		if at := slices.IndexFunc(nodes, func(n *machine.Node) bool { return n.Has(stored.NextHop) }); at >= 0 {
			found.Node = nodes[at].Name
		}
		all = append(all, found)
	}
	return all, err
}

// Create adds the route first, and rolls it back if no port has the Node's
// address. Whichever port does have it gets the pod CIDR as an address pair.
func (r routes) Create(node *machine.Node, podCIDR netip.Prefix) error {
	if len(node.InternalIPs) == 0 {
		return errors.New("no address found for host")
	}
	added := route{podCIDR, node.InternalIPs[0]}
	before, err := r.read()
	if err != nil || slices.Contains(before, added) {
		return err
	}
	if err := r.write(append(slices.Clone(before), added)); err != nil {
		return err
	}
	time.Sleep(portLookupTime)
	if err := r.setPair(added, true); err != nil {
		return errors.Join(err, r.write(before))
	}
	return nil
}

// Delete also rolls back, unless the gateway is no Node's.
func (r routes) Delete(doomed ccm.Route) error {
	removed := route{doomed.Destination, doomed.Gateway}
	before, err := r.read()
	if err != nil || !slices.Contains(before, removed) {
		return err
	}
	err = r.write(slices.DeleteFunc(slices.Clone(before), func(stored route) bool { return stored == removed }))
	if err != nil || doomed.Node == "" {
		return err
	}
	if err := r.setPair(removed, false); err != nil {
		return errors.Join(err, r.write(before))
	}
	return nil
}

func (r routes) setPair(of route, wanted bool) error {
	p, err := r.portAt(of.NextHop)
	if err != nil {
		return err
	}
	if p == nil {
		return fmt.Errorf("no port has the address %s", of.NextHop)
	}
	pods := pair{of.Destination.String()}
	if !p.Secured || slices.Contains(p.Pairs, pods) == wanted {
		return nil
	}
	pairs := slices.DeleteFunc(p.Pairs, func(allowed pair) bool { return allowed == pods })
	if wanted {
		pairs = append(pairs, pods)
	}
	return send(r.neutron, http.MethodPut, "ports/"+p.ID, object{"port": object{"allowed_address_pairs": pairs}}, nil)
}

func (r routes) read() ([]route, error) {
	router, err := get[struct{ Routes []route }](r.neutron, "router", "routers", r.RouterID)
	return router.Routes, err
}

func (r routes) write(all []route) error {
	return send(r.neutron, http.MethodPut, "routers/"+r.RouterID, object{"router": object{"routes": all}}, nil)
}
