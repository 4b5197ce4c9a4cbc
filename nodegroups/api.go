package nodegroups

import (
	"errors"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// Every error of a [Provider] wraps one of these.
var (
	// ErrUnknownGroup means that no group has the given id.
	ErrUnknownGroup = errors.New("unknown node group")
	// ErrInvalid means that the request is wrong whatever the group's state.
	ErrInvalid = errors.New("invalid request")
	// ErrRefused means that the group's state forbids the request.
	ErrRefused = errors.New("refused")
	// ErrUnavailable means that the same request may succeed soon.
	ErrUnavailable = errors.New("unavailable")
	// ErrUnsupported means that there is no template or price to give.
	ErrUnsupported = errors.New("not supported")
)

// Group is a node group as the autoscaler sees it.
type Group struct {
	ID       string
	Cloud    string
	Min, Max int
}

// NodeRef is how the autoscaler names a node.
type NodeRef struct {
	ProviderID, Name    string
	Labels, Annotations map[string]string
}

// Instance is one unit of a group's size, or a machine on its way out.
type Instance struct {
	// ID is the provider ID as the instance's Node spells it, or a placeholder.
	ID string `json:"id"`
	// State is Creating, Running or Deleting.
	State State `json:"state"`
	// Failure is set only on a Creating instance that has never joined.
	Failure *Failure `json:"failure,omitempty"`

	Key       string `json:"key"`
	MachineID string `json:"machineID,omitempty"`
	Name      string `json:"name,omitempty"`
	Node      string `json:"node,omitempty"`
}

// GroupStatus is everything that an operator may want to know about a group.
type GroupStatus struct {
	ID     string `json:"id"`
	Cloud  string `json:"cloud"`
	Min    int    `json:"min"`
	Max    int    `json:"max"`
	Target int    `json:"target"`
	// Observed is when the cloud was last read successfully.
	Observed time.Time `json:"observed,omitzero"`
	// Trouble is why the last read failed.
	Trouble string `json:"trouble,omitempty"`
	// Frozen is why the group refuses all changes.
	Frozen string `json:"frozen,omitempty"`
	// BrakedUntil is when the group takes scale-ups again.
	BrakedUntil time.Time  `json:"brakedUntil,omitzero"`
	Instances   []Instance `json:"instances"`
	Work        []Work     `json:"work"`
}

// Work is an unfinished creation or deletion.
type Work struct {
	// Kind is "create" or "delete".
	Kind string `json:"kind"`
	// Key is what [Provider.Drop] takes.
	Key  string `json:"key"`
	Node string `json:"node,omitempty"`
	// Step says what the work is waiting for.
	Step      string    `json:"step"`
	Since     time.Time `json:"since"`
	LastError string    `json:"lastError,omitempty"`
	NextTry   time.Time `json:"nextTry,omitzero"`
}

// Resolution is the way from a node to its place in a group.
type Resolution struct {
	// Node is what the Node watch and the request together say of the node.
	Node machine.Node `json:"node"`
	// Clue is the evidence that identified the machine.
	Clue     machine.Clue `json:"clue,omitempty"`
	Cloud    string       `json:"cloud"`
	Group    string       `json:"group"`
	Instance Instance     `json:"instance"`
}
