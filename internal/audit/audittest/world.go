// Package audittest is a small cloud and its cluster in memory, for testing
// what is built on package liveness. Unlike the simulators it can be put in any
// state, and can fail or act at any call.
package audittest

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// The names and numbers of a new World.
const (
	Network  = "net"
	Table    = "table"
	NodePort = 30080
)

// State is everything in a World.
type State struct {
	Machines []machine.Machine
	Tables   []cleanup.RouteTable
	// Aliases are addresses that something other than a machine holds.
	Aliases []machine.Address
	// Hidden are addresses that Holders wrongly calls vacant.
	Hidden []machine.Address
	// ByMachine makes backends name machines and not addresses.
	ByMachine bool
	// Backends are those of all load balancers. Each Service has the load
	// balancer and the pool of its own name, unless Shares names another.
	Backends []cleanup.Backend
	Shares   map[string]string
	Limit    int
	// Others, Busy and Wipes are what each Balancer says of itself.
	Others      int
	Busy, Wipes bool
	// Unserved names the Services that have no load balancer, with the Problem if there is one.
	Unserved map[string]string
	// Closed holds the machines whose port lacks the security group.
	Closed []string
	// Rules are in place; WantedRules says which a Service asks for.
	Rules       []cleanup.Rule
	WantedRules func(*corev1.Service) []cleanup.Rule

	Nodes    []machine.Node
	Services []*corev1.Service

	// Before runs at the start of each call, and its error is the call's.
	Before func(s *State, method string) error
	// Latency is how long each call to the cloud takes.
	Latency time.Duration

	Calls  []Call
	Events []event.Event
}

// Call is the record of one call to the cloud or to Kubernetes.
type Call struct {
	At       time.Time
	Method   string
	Cloud    bool
	Priority budget.Priority
}

// World guards a State.
type World struct {
	mu    sync.Mutex
	state State
	// edited is closed and replaced at each Edit.
	edited chan struct{}
	// serviceWatch and syncWatch are nil unless someone watches.
	serviceWatch func(*corev1.Service)
	syncWatch    func(*corev1.Event)
}

// New returns a World with one route table, the Service "web", and that many
// healthy members, numbered from 1.
func New(members int) *World {
	w := &World{edited: make(chan struct{}), state: State{
		Tables:   []cleanup.RouteTable{{ID: Table, Limit: 100, Subnets: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/16")}}},
		Services: []*corev1.Service{Service("web")},
	}}
	for i := 1; i <= members; i++ {
		w.state.Join(i)
		w.state.Wire(i)
	}
	return w
}

// Edit runs f with the State to itself, and wakes whoever waits for the Nodes.
func (w *World) Edit(f func(*State)) {
	w.edit(func(s *State) {
		f(s)
		close(w.edited)
		w.edited = make(chan struct{})
	})
}

func (w *World) edit(f func(*State)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f(&w.state)
}

// State returns a copy that shares its slices, which the World never edits in place.
func (w *World) State() *State {
	w.mu.Lock()
	defer w.mu.Unlock()
	state := w.state
	return &state
}

// Record is an [event.Sink].
func (w *World) Record(e event.Event) { w.edit(func(s *State) { s.Events = append(s.Events, e) }) }

func (w *World) call(ctx context.Context, method string, cloud bool, f func(*State)) (err error) {
	if cloud {
		time.Sleep(w.State().Latency)
	}
	w.edit(func(s *State) {
		s.Calls = append(s.Calls, Call{At: time.Now(), Method: method, Cloud: cloud, Priority: budget.Of(ctx)})
		err = ctx.Err()
		if err == nil && s.Before != nil {
			err = s.Before(s, method)
		}
		if err == nil {
			f(s)
		}
	})
	return err
}

// Service returns a LoadBalancer Service with one port.
func Service(name string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID("uid-" + name), Annotations: map[string]string{}},
		Spec: corev1.ServiceSpec{
			Type:  corev1.ServiceTypeLoadBalancer,
			Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, NodePort: NodePort}},
		},
		Status: corev1.ServiceStatus{LoadBalancer: corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}}},
	}
}

// ID returns member i's machine id, which is also its Node's name.
func ID(i int) string { return fmt.Sprint("m", i) }

// Address returns member i's address.
func Address(i int) machine.Address {
	return machine.Address{Network: Network, IP: netip.MustParseAddr(fmt.Sprint("10.0.0.", i))}
}

// Route returns member i's pod route.
func Route(i int) cleanup.Route {
	return cleanup.Route{Table: Table, Destination: netip.MustParsePrefix(fmt.Sprintf("10.42.%d.0/24", i)), Gateway: Address(i)}
}

// Backend returns member i's backend in a pool.
func (s *State) Backend(pool string, i int) cleanup.Backend {
	return s.backend(pool, ID(i), Address(i))
}

func (s *State) backend(pool, id string, address machine.Address) cleanup.Backend {
	if s.ByMachine {
		return cleanup.Backend{Balancer: pool, Pool: pool, MachineID: id}
	}
	return cleanup.Backend{Balancer: pool, Pool: pool, Address: address, Port: NodePort}
}

// Join adds member i's machine and its Ready Node.
func (s *State) Join(i int) {
	s.Machines = append(s.Machines, machine.Machine{ID: ID(i), Name: ID(i), Addresses: []machine.Address{Address(i)}})
	s.Nodes = append(s.Nodes, machine.Node{
		Name: ID(i), UID: ID(i), ProviderID: "test://" + ID(i), Ready: true,
		InternalIPs: []netip.Addr{Address(i).IP}, PodCIDRs: []netip.Prefix{Route(i).Destination},
	})
}

// Wire adds member i's route, and its backend for "web".
func (s *State) Wire(i int) {
	s.AddRoutes(Route(i))
	s.Backends = append(s.Backends, s.Backend("web", i))
}

// AddRoutes adds routes to the first table.
func (s *State) AddRoutes(routes ...cleanup.Route) {
	s.Tables = slices.Clone(s.Tables)
	s.Tables[0].Routes = append(slices.Clip(s.Tables[0].Routes), routes...)
}

// NameMachines turns the World into one whose backends name machines.
func (s *State) NameMachines() {
	s.ByMachine, s.Backends = true, nil
	for _, m := range s.Machines {
		s.Backends = append(s.Backends, s.backend("web", m.ID, machine.Address{}))
	}
}

// DropBackend takes member i out of "web".
func (s *State) DropBackend(i int) {
	s.Backends = without(s.Backends, func(b cleanup.Backend) bool { return b.Key() == s.Backend("web", i).Key() })
}

// DropMachine deletes member i's machine.
func (s *State) DropMachine(i int) {
	s.Machines = without(s.Machines, func(m machine.Machine) bool { return m.ID == ID(i) })
}

// DropNode deletes member i's Node.
func (s *State) DropNode(i int) {
	s.Nodes = without(s.Nodes, func(n machine.Node) bool { return n.Name == ID(i) })
}

// Node returns member i's Node for editing.
func (s *State) Node(i int) *machine.Node {
	return &s.Nodes[slices.IndexFunc(s.Nodes, func(n machine.Node) bool { return n.Name == ID(i) })]
}

// HasRoute reports whether a route is in its table.
func (s *State) HasRoute(route cleanup.Route) bool {
	return slices.ContainsFunc(s.Tables, func(t cleanup.RouteTable) bool { return slices.Contains(t.Routes, route) })
}

// HasBackend reports whether a backend is in its pool.
func (s *State) HasBackend(backend cleanup.Backend) bool {
	return slices.ContainsFunc(s.Backends, func(b cleanup.Backend) bool { return b.Key() == backend.Key() })
}

// Count counts the calls of some methods.
func (s *State) Count(methods ...string) int {
	return len(without(s.Calls, func(c Call) bool { return !slices.Contains(methods, c.Method) }))
}

// Told returns the messages of the Events with a reason.
func (s *State) Told(reason event.Reason) []string {
	var messages []string
	for _, e := range s.Events {
		if e.Reason == reason {
			messages = append(messages, e.Message)
		}
	}
	return messages
}

// ToldOnce reports whether exactly one Event has the reason, and it says text.
func (s *State) ToldOnce(reason event.Reason, text string) bool {
	told := s.Told(reason)
	return len(told) == 1 && strings.Contains(told[0], text)
}

func without[T any](all []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), drop)
}
