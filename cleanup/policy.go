package cleanup

import (
	"cmp"
	"net/netip"
	"time"
)

// Policy is the operator's say in cleaning. A zero time means the default.
type Policy struct {
	// PodCIDRs are the ranges in which routes are the cluster's, besides each
	// Node's own.
	PodCIDRs []netip.Prefix
	// Modes holds each hook's mode by name. The default is Enforce, except
	// that the node hook is Off.
	Modes map[string]Mode
	// DrainDelay is the pause between leaving the load balancers and the
	// deletion: none.
	DrainDelay time.Duration
	// DetachTimeout is how long a deletion waits for hooks that are getting
	// nowhere: 2 min.
	DetachTimeout time.Duration
	// RecheckAfter is the time from the After step to the Recheck step: 2 min.
	RecheckAfter time.Duration
	// CreateWait is how long a new machine waits for old routes to go: 3 min.
	CreateWait time.Duration
	// VolumeTimeout is how long a deletion waits for volumes to be detached: 2 min.
	VolumeTimeout time.Duration
	// OnTaints are the keys of the taints, besides the autoscaler's, that take a Node
	// out of its load balancers. OnCordon has a cordon do so too.
	OnTaints []string
	OnCordon bool
}

func (p Policy) withDefaults() Policy {
	p.DetachTimeout = cmp.Or(p.DetachTimeout, 2*time.Minute)
	p.RecheckAfter = cmp.Or(p.RecheckAfter, 2*time.Minute)
	p.CreateWait = cmp.Or(p.CreateWait, 3*time.Minute)
	p.VolumeTimeout = cmp.Or(p.VolumeTimeout, 2*time.Minute)
	return p
}

func (p Policy) mode(hook string) Mode {
	if hook == NodeHook {
		return cmp.Or(p.Modes[hook], Off)
	}
	return cmp.Or(p.Modes[hook], Enforce)
}

// EarlyDetachMode is Off unless the backends hook, which does its work, enforces.
func (p Policy) EarlyDetachMode() Mode {
	if p.mode(BackendsHook) != Enforce {
		return Off
	}
	return p.mode(EarlyDetach)
}
