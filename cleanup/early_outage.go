package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// traffic says which Nodes can take requests, so that early detach never causes
// the outage that it is there to prevent.
type traffic struct {
	// backends has each Node's, by its name.
	backends map[string][]Backend
	// able has, for each pool, the names of the Nodes that are Ready and stay in it.
	able map[poolID][]string
	// local are the Services with externalTrafficPolicy: Local.
	local []localService
}

type poolID struct{ balancer, pool string }

func poolOf(b Backend) poolID { return poolID{b.Balancer, b.Pool} }

type localService struct {
	name string
	machine.Endpoints
}

func (d *detacher) readTraffic(ctx context.Context, nodes *machine.Nodes) (*traffic, error) {
	local, err := d.readLocalServices(ctx)
	if err != nil {
		return nil, err
	}
	// The backends hook's own search, as if every Node were leaving, finds the pools of all.
	survey := Survey{Cloud: d.cloud.Name, Step: Before, Live: nodes, Departures: d.knownNodes.asDepartures(nodes)}
	backends, err := backendsHook{cloud: d.cloud}.read(ctx, survey)
	if err != nil {
		return nil, err
	}
	t := &traffic{backends: map[string][]Backend{}, able: map[poolID][]string{}, local: local}
	found, _ := pointingAt(survey, backends)
	hosts := survey.byMachine()
	for _, l := range found {
		n := hosts[l.MachineID].Node
		t.backends[n.Name] = append(t.backends[n.Name], *l.Backend)
		if n.Ready && !n.Terminating && !d.Departing(l.MachineID) {
			t.able[poolOf(*l.Backend)] = append(t.able[poolOf(*l.Backend)], n.Name)
		}
	}
	return t, nil
}

func (d *detacher) readLocalServices(ctx context.Context) ([]localService, error) {
	services, err := d.cluster.Services(ctx)
	if err != nil {
		return nil, err
	}
	var local []localService
	for _, s := range services {
		if s.Spec.ExternalTrafficPolicy != corev1.ServiceExternalTrafficPolicyLocal {
			continue
		}
		endpoints, err := d.cluster.Endpoints(ctx, s)
		if err != nil {
			return nil, err
		}
		local = append(local, localService{name: s.Namespace + "/" + s.Name, Endpoints: endpoints})
	}
	return local, nil
}

// reasonToStay says which outage taking a Node out would cause, or is empty.
func (t *traffic) reasonToStay(n *machine.Node) string {
	peers := map[string]bool{}
	for _, backend := range t.backends[n.Name] {
		others := slices.DeleteFunc(slices.Clone(t.able[poolOf(backend)]), func(name string) bool { return name == n.Name })
		if len(others) == 0 {
			return fmt.Sprintf("no other Node can serve load balancer %s", cmp.Or(backend.BalancerName, backend.Balancer))
		}
		for _, name := range others {
			peers[name] = true
		}
	}
	if len(t.backends[n.Name]) == 0 {
		return ""
	}
	for _, s := range t.local {
		peerServes := slices.ContainsFunc(s.Ready, func(name string) bool { return peers[name] })
		if slices.Contains(s.Serving, n.Name) && !peerServes {
			return fmt.Sprintf("no other Node has a ready endpoint of Service %s, whose externalTrafficPolicy is Local", s.name)
		}
	}
	return ""
}

// recall counts the backends that a Node has lost, to ask whether it could leave them now.
func (t *traffic) recall(e *entry) {
	for _, l := range e.task(BackendsHook).Seen {
		t.backends[e.Node.Name] = append(t.backends[e.Node.Name], *l.Backend)
	}
}

// remove counts a Node as out, for the decisions about the others.
func (t *traffic) remove(n *machine.Node) {
	for _, backend := range t.backends[n.Name] {
		pool := poolOf(backend)
		t.able[pool] = slices.DeleteFunc(t.able[pool], func(name string) bool { return name == n.Name })
	}
}
