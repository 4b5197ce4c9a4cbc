package guard

import (
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
)

// Status is what the guard last saw.
type Status struct {
	Cloud string       `json:"cloud"`
	Mode  cleanup.Mode `json:"mode"`
	// Checked is the time of the latest check whose reads all succeeded.
	Checked time.Time `json:"checked,omitzero"`
	// Balancers counts the Services whose load balancer it compared.
	Balancers int `json:"balancers"`
	// Faults are those that it has seen twice.
	Faults []Fault `json:"faults,omitempty"`
	// Error is set while checks fail.
	Error string `json:"error,omitempty"`
}

// Fault is one way in which a load balancer differs from what its Service asks for.
type Fault struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	Kind      Kind   `json:"kind"`
	What      string `json:"what"`
	// Repairs counts the attempts that did not last.
	Repairs int  `json:"repairs,omitempty"`
	GivenUp bool `json:"givenUp,omitempty"`
}

// Kind sorts faults. It is fit for a metric's label.
type Kind string

// The kinds of fault.
const (
	MissingBackend Kind = "missing-backend"
	DeadBackend    Kind = "dead-backend"
	EmptyPool      Kind = "empty-pool"
	MissingRule    Kind = "missing-rule"
)
