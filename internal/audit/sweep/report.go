package sweep

import (
	"net/netip"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Report is the result of one pass.
type Report struct {
	Cloud string    `json:"cloud"`
	At    time.Time `json:"at"`
	// Findings were dead in two reads. A pass that halts has only those that it
	// confirmed before it halted.
	Findings []Finding  `json:"findings"`
	Tables   []TableUse `json:"tables,omitempty"`
	// MissingRoutes were missing in two reads. One of the Warnings tells of them.
	MissingRoutes []MissingRoute `json:"missingRoutes,omitempty"`
	// Halted says why the pass stopped trusting its reads.
	Halted string `json:"halted,omitempty"`
	// Notes say what was not swept, and Warnings what needs a person.
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// routed holds the Nodes that the pass saw, if their pods are reached by routes.
	routed *machine.Nodes
}

// MissingRoute is a Ready Node's pod range that no route leads to.
type MissingRoute struct {
	Node        string       `json:"node"`
	Destination netip.Prefix `json:"destination"`
}

// Finding is one leftover and the proof that it is ours and dead.
type Finding struct {
	// Hook is [cleanup.RoutesHook] or [cleanup.BackendsHook].
	Hook     string           `json:"hook"`
	What     string           `json:"what"`
	Evidence []string         `json:"evidence"`
	State    State            `json:"state"`
	Error    string           `json:"error,omitempty"`
	Route    *cleanup.Route   `json:"route,omitempty"`
	Backend  *cleanup.Backend `json:"backend,omitempty"`
}

// State is what became of a Finding.
type State string

// The states.
const (
	// Found means that nothing was tried: by mode, by limit, or after a halt.
	Found   State = "found"
	Removed State = "removed"
	// Spared means that it went away or came to life before its turn.
	Spared State = "spared"
	// Failed is tried again by the next pass; Stuck is what the cloud refuses for good.
	Failed State = "failed"
	Stuck  State = "stuck"
)

// TableUse is how full a route table was when the pass read it.
type TableUse struct {
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Routes int    `json:"routes"`
	Limit  int    `json:"limit,omitempty"`
	// Dead counts the routes among the Findings.
	Dead int `json:"dead"`
}

// Remaining counts the leftovers that are still there, of one hook or, given
// "", of all.
func (r Report) Remaining(hook string) int {
	n := 0
	for _, f := range r.Findings {
		asked := hook == "" || f.Hook == hook
		if asked && f.State != Removed && f.State != Spared {
			n++
		}
	}
	return n
}

func (r Report) anyRemovalFailed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.State == Failed })
}

// Status is how the periodic sweep stands.
type Status struct {
	Cloud string       `json:"cloud"`
	Mode  cleanup.Mode `json:"mode"`
	// Last is the latest pass whose reads all succeeded. Its At is zero before the first.
	Last Report `json:"last,omitzero"`
	// Error is set while passes fail.
	Error string `json:"error,omitempty"`
}

// stateOf returns what the pass did with a leftover, or "" if it didn't find it.
func (r Report) stateOf(c candidate) State {
	for _, f := range r.Findings {
		sameRoute := f.Route != nil && c.leftover.Route != nil && *f.Route == *c.leftover.Route
		sameBackend := f.Backend != nil && c.leftover.Backend != nil && f.Backend.Key() == c.leftover.Key
		if sameRoute || sameBackend {
			return f.State
		}
	}
	return ""
}
