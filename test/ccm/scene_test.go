package ccm

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/guard"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/cli/doctor"
	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/config"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
)

// Settings for startTidyscale.
var (
	defaults  = config.Shared{}
	enforcing = config.Shared{Guard: guard.Settings{Mode: cleanup.Enforce}}
	// cleanupOff only scales, as the autoscaler's built-in providers do.
	cleanupOff = config.Shared{
		Cleanup: config.Cleanup{Modes: map[string]cleanup.Mode{cleanup.RoutesHook: cleanup.Off, cleanup.BackendsHook: cleanup.Off}},
		Sweep:   sweep.Settings{Mode: cleanup.Off},
		Guard:   guard.Settings{Mode: cleanup.Off},
	}
)

// scene is what a scenario plays on.
type scene struct {
	sim.World
	backEnd
	t     *testing.T
	cloud string
	// wire carries tidyscale's requests, and not the CCM's.
	wire *sim.Wire
	// account is the cloud's settings, which startTidyscale reads.
	account cloudprovider.Settings
	// simulatedTime is set on the back end in memory.
	simulatedTime bool
}

// grow scales up through the autoscaler, and returns the new machines as soon
// as their Nodes have registered.
func (s *scene) grow(count int) []sim.Server {
	s.t.Helper()
	return s.awaitNew(count, func() { s.scaleUp(count) })
}

// create is grow for one machine that another tool makes.
func (s *scene) create() sim.Server {
	s.t.Helper()
	return s.awaitNew(1, func() { s.Grow(workers) })[0]
}

func (s *scene) awaitNew(count int, order func()) (added []sim.Server) {
	s.t.Helper()
	before := s.Servers()
	order()
	s.await(func() error {
		added = slices.DeleteFunc(s.Servers(), func(server sim.Server) bool { return holds(before, server) || s.node(server) == nil })
		if len(added) != count {
			return fmt.Errorf("%d new machines have a Node, want %d", len(added), count)
		}
		return nil
	})
	return added
}

// shrink has the autoscaler remove these machines, and returns as soon as they
// are gone. Their Nodes may still be there.
func (s *scene) shrink(servers ...sim.Server) {
	s.t.Helper()
	for _, server := range servers {
		s.scaleDown(server)
	}
	s.awaitGone(servers...)
}

func (s *scene) cordon(server sim.Server) {
	s.t.Helper()
	s.editNode(server.Name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
}

func (s *scene) label(server sim.Server, key, value string) {
	s.t.Helper()
	s.editNode(server.Name, func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, key, value) })
}

func (s *scene) annotateService(key, value string) {
	s.t.Helper()
	s.editService(func(service *corev1.Service) { metav1.SetMetaDataAnnotation(&service.ObjectMeta, key, value) })
}

// node returns a machine's Node, or nil.
func (s *scene) node(server sim.Server) *machine.Node {
	return machine.NewNodes(slices.Clone(s.nodes())).Named(server.Name)
}

// events returns tidyscale's Events that have one of the reasons.
func (s *scene) events(reasons ...event.Reason) []event.Event {
	return slices.DeleteFunc(s.allEvents(), func(e event.Event) bool { return !slices.Contains(reasons, e.Reason) })
}

func (s *scene) warnings() []event.Event {
	return slices.DeleteFunc(s.allEvents(), func(e event.Event) bool { return !e.Warning })
}

// failures runs doctor, and returns the checks that failed.
func (s *scene) failures() []doctor.Finding {
	s.t.Helper()
	return slices.DeleteFunc(s.doctor(), func(f doctor.Finding) bool { return f.Severity != cloudprovider.Failure })
}

func (s *scene) served(server sim.Server) bool {
	return slices.ContainsFunc(s.Backends(), func(b sim.Backend) bool { return b.Reaches(server) })
}

// serves checks that each of the machines is a backend.
func (s *scene) serves(servers ...sim.Server) error {
	for _, server := range servers {
		if !s.served(server) {
			return fmt.Errorf("%s is not a backend", server.Name)
		}
	}
	return nil
}

// servesOnly also checks that there is no other backend, and none twice.
func (s *scene) servesOnly(servers ...sim.Server) error {
	if backends := s.Backends(); len(backends) != len(servers) {
		return fmt.Errorf("there are %d backends, want %d: %v", len(backends), len(servers), backends)
	}
	return s.serves(servers...)
}

func (s *scene) hasIngress() error {
	if len(s.service().Status.LoadBalancer.Ingress) == 0 {
		return errors.New("the Service has no address")
	}
	return nil
}

func holds(servers []sim.Server, server sim.Server) bool {
	return slices.ContainsFunc(servers, func(other sim.Server) bool { return other.ID == server.ID })
}

// either picks a time by back end. Simulated time is free, and real time is not.
func (s *scene) either(simulated, actual time.Duration) time.Duration {
	if s.simulatedTime {
		return simulated
	}
	return actual
}
