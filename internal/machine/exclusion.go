package machine

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const (
	// DetachedLabel is on a Node from before tidyscale takes it out of its load
	// balancers until it is back in them. Its value is the name of the cloud.
	DetachedLabel = "tidyscale.io/detached"
	// OurExclusion is the value that shows the exclusion label to be tidyscale's.
	OurExclusion = "tidyscale"
)

// DetachedFrom returns the value of [DetachedLabel].
func (n *Node) DetachedFrom() string { return n.Labels.Get(DetachedLabel) }

// Excluded reports whether a label keeps the Node out of load balancers.
func (n *Node) Excluded() bool {
	value, set := n.Labels.Lookup(corev1.LabelNodeExcludeBalancers)
	if !set {
		return false
	}
	// Only a value that reads as false, such as "false" or "0", includes the Node.
	excluded, err := strconv.ParseBool(value)
	return excluded || err != nil
}

// ExcludedByUs reports whether that label is tidyscale's.
func (n *Node) ExcludedByUs() bool {
	return n.Labels.Get(corev1.LabelNodeExcludeBalancers) == OurExclusion
}

// Detachment is the labels that tidyscale wants on a Node. The zero value is none.
type Detachment struct {
	// Cloud is the value of [DetachedLabel].
	Cloud string
	// Exclude asks for the exclusion label too.
	Exclude bool
}

// Edits returns the labels to set, and as nil those to remove. An exclusion label
// that someone else set stays as it is, whatever its value.
func (d Detachment) Edits(labels Labels) map[string]*string {
	edits := map[string]*string{}
	switch cloud, set := labels.Lookup(DetachedLabel); {
	case d.Cloud == "" && set:
		edits[DetachedLabel] = nil
	case d.Cloud != cloud:
		edits[DetachedLabel] = &d.Cloud
	}
	switch value, set := labels.Lookup(corev1.LabelNodeExcludeBalancers); {
	case d.Exclude && !set:
		edits[corev1.LabelNodeExcludeBalancers] = new(OurExclusion)
	case !d.Exclude && value == OurExclusion:
		edits[corev1.LabelNodeExcludeBalancers] = nil
	}
	return edits
}

// Endpoints names the Nodes on which a Service has pods.
type Endpoints struct {
	// Ready pods take new requests. Serving ones include those that are terminating.
	Ready, Serving []string
}
