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
	// Faults are those that it has reported.
	Faults []Fault `json:"faults,omitempty"`
	// Outages counts the times that traffic was blocked since the process started, by cause.
	Outages map[Kind]int `json:"outages,omitempty"`
	// Error is set while checks fail.
	Error string `json:"error,omitempty"`
}

// Fault is one way in which a load balancer differs from what its Service asks for.
type Fault struct {
	Namespace string `json:"namespace"`
	Service   string `json:"service"`
	Kind      Kind   `json:"kind"`
	What      string `json:"what"`
	// Since is the time of the first check that found it.
	Since time.Time `json:"since,omitzero"`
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
	ClosedPort     Kind = "closed-port"
	NotFound       Kind = "not-found"
)

// Kinds lists every kind of fault, the worst first.
var Kinds = []Kind{EmptyPool, MissingRule, ClosedPort, MissingBackend, DeadBackend, NotFound}

// BlocksTraffic reports whether a fault of this kind is an outage.
func (k Kind) BlocksTraffic() bool { return k == EmptyPool || k == MissingRule || k == ClosedPort }
