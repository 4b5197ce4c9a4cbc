package cleanup

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Hook deals with one kind of thing that points at machines.
type Hook interface {
	// Name identifies the hook in settings, the journal and metrics.
	Name() string
	// Find reads what should go at this step. It changes nothing, so it is also
	// the dry run. It takes many departures so that they share its reads.
	Find(ctx context.Context, survey Survey) ([]Leftover, error)
	// Remove removes one leftover. Already gone is success. After a permanent
	// error the leftover is reported and left alone.
	Remove(ctx context.Context, leftover Leftover) error
}

// Restorer is a Hook that can undo its Before step when the machine stays.
type Restorer interface {
	Restore(ctx context.Context, leftover Leftover) error
}

// Step is a moment in a departure at which hooks run.
type Step string

const (
	// Before runs while the machine still exists, if tidyscale is deleting it.
	Before Step = "before"
	// After runs as soon as the cloud confirms that the machine is gone.
	After Step = "after"
	// Recheck runs a little later, for what a controller has put back.
	Recheck Step = "recheck"
)

// Survey is what a hook is asked to look at.
type Survey struct {
	Cloud      string
	Step       Step
	Departures []Departure
	// Live holds the cluster's Nodes, less those of machines that are gone or
	// in Departures. It is nil without Kubernetes.
	Live *machine.Nodes
	// PodCIDRs are the configured ranges of the whole cluster.
	PodCIDRs []netip.Prefix

	// provisional is set if a later pass follows, so that a recent read will do.
	provisional bool
}

// Departure is a machine that is leaving or has left, with the addresses and pod
// ranges that show what pointed at it.
type Departure struct {
	Machine machine.Machine `json:"machine"`
	// Node is nil if the machine never joined, and without Kubernetes.
	Node *machine.Node `json:"node,omitempty"`
	// Group is empty if something other than tidyscale removed the machine.
	Group string `json:"group,omitempty"`
	// Began is when the departure was first recorded.
	Began time.Time `json:"began"`
	// Seen is what the hook being asked found at the Before step, and for routes at any
	// step.
	Seen []Leftover `json:"-"`
}

// Leftover is one thing that points at a departing or departed machine.
type Leftover struct {
	// MachineID names the departure. It is empty for what a sweep finds.
	MachineID string `json:"machineID,omitempty"`
	// Key is unique within the hook and the same on every read.
	Key string `json:"key"`
	// What names the thing for an operator.
	What string `json:"what"`
	// Later marks what is only noted at the Before step, and must stay until
	// the machine is gone.
	Later bool `json:"later,omitempty"`
	// Freed is a pod range, if the leftover may go only while no Node has it.
	Freed netip.Prefix `json:"-"`

	Route   *Route   `json:"route,omitempty"`
	Backend *Backend `json:"backend,omitempty"`
	// Detail is for hooks whose leftovers are neither.
	Detail map[string]string `json:"detail,omitempty"`
}

// Mode says how far a hook, the sweep or the guard may go.
type Mode string

// The modes.
const (
	Off     Mode = "off"
	Report  Mode = "report"
	Enforce Mode = "enforce"
)

// Validate accepts the modes, and the empty one that stands for a default.
func (m Mode) Validate() error {
	switch m {
	case "", Off, Report, Enforce:
		return nil
	}
	return fmt.Errorf("%q is not off, report or enforce", m)
}

// The names of the hooks that this package provides.
const (
	RoutesHook   = "routes"
	BackendsHook = "backends"
	NodeHook     = "node"
	// These two have a mode as hooks do, and remove nothing themselves.
	EarlyDetach = "early-detach"
	VolumesHook = "volumes"
)
