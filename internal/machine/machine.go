// Package machine owns identity: what a cloud machine and a Kubernetes Node
// are, and the rules that tie one to the other.
package machine

import "net/netip"

// Machine is a server in a cloud.
type Machine struct {
	// ID is the cloud's own id, in the form that [Naming.Parse] returns. It is
	// empty while the cloud has promised a machine and not yet made it.
	ID        string    `json:"id,omitempty"`
	Name      string    `json:"name,omitempty"`
	Addresses []Address `json:"addresses,omitempty"`
}

// Address is an IP together with the network in which it is unique. Two
// subnets of one project can both have a 10.0.0.4.
type Address struct {
	// Network is an opaque id, spelt alike by all adapters of one cloud.
	Network string     `json:"network,omitempty"`
	IP      netip.Addr `json:"ip,omitzero"`
}

func (m Machine) String() string {
	switch {
	case m.ID == "":
		return m.Name
	case m.Name == "":
		return m.ID
	}
	return m.Name + " (" + m.ID + ")"
}
