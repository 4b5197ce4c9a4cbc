package guard

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// wanted reports whether the service controller of k8s.io/cloud-provider, which
// every CCM runs, hands a Node to its cloud. Readiness and cordons play no part.
// A cloud's adapter leaves out the Nodes that only its own CCM excludes.
func wanted(n *machine.Node) bool { return !n.Leaving() && !n.Excluded() }

// nodeChanges is what the difference between two snapshots means for load balancers.
type nodeChanges struct {
	// joined is set if a Node may need a backend that it didn't need before.
	joined bool
	// left is set if a Node was deleted or excluded, which starts a sync.
	left bool
	// tainted is set if a Node has begun to leave.
	tainted bool
	// relabelled is set if a node selector may now choose other Nodes.
	relabelled bool
}

func compareNodes(before, now *machine.Nodes) nodeChanges {
	var c nodeChanges
	for _, was := range before.All() {
		if is := now.Named(was.Name); is == nil || is.UID != was.UID {
			c.left = true
		}
	}
	for _, is := range now.All() {
		was := before.Named(is.Name)
		switch {
		case was == is:
		case was == nil, !sameBackend(was, is), returned(was, is):
			c.joined = true
		case exclusionLabel(was) != exclusionLabel(is):
			c.left = true
		case is.Leaving() && !was.Leaving():
			c.tainted = true
		case was.Labels != is.Labels && was.DetachedFrom() == is.DetachedFrom():
			c.relabelled = true
		}
	}
	return c
}

// sameBackend reports whether a CCM would make the same backend of both Nodes.
func sameBackend(a, b *machine.Node) bool {
	sameMachine := a.UID == b.UID && a.ProviderID == b.ProviderID
	sameAddresses := slices.Equal(a.InternalIPs, b.InternalIPs) && slices.Equal(a.ExternalIPs, b.ExternalIPs)
	return sameMachine && sameAddresses && maps.Equal(a.Annotations, b.Annotations)
}

// returned reports whether a Node is wanted again, or Ready again. Old CCMs drop
// a Node that is not Ready, and some never take it back.
func returned(was, is *machine.Node) bool {
	turnedReady := is.Ready && !was.Ready
	return wanted(is) && (turnedReady || !wanted(was))
}

// exclusionLabel tells apart all values and none. Before release 0.34 of
// k8s.io/cloud-provider any value excludes, so any change may start a sync.
func exclusionLabel(n *machine.Node) string {
	if value, set := n.Labels.Lookup(corev1.LabelNodeExcludeBalancers); set {
		return "=" + value
	}
	return ""
}
