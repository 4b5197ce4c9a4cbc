package nodegroups

import (
	"slices"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// withoutJoined leaves out the machines that have a Node, if the call is for a
// whole zeroOrMaxNodeScaling group. When one instance fails, the autoscaler names
// them all without a drain, and a refusal would stop it from scaling any group.
func (t *txn) withoutJoined(v *view, refs []NodeRef) []NodeRef {
	var unjoined []NodeRef
	for _, ref := range refs {
		at, err := v.locate(&machine.Node{ProviderID: ref.ProviderID})
		// A Node with no provider ID is listed with an empty id, and k3s's with one that names no machine.
		joined := machine.NamesNoMachine(ref.ProviderID)
		if err == nil && at.member != nowhere {
			joined = t.memberNodes().joined(at.member) != nil
		}
		if !joined {
			unjoined = append(unjoined, ref)
		}
	}
	if spared := len(refs) - len(unjoined); spared > 0 {
		t.warn(event.GroupTrouble, nil, "The autoscaler gave up on a zeroOrMaxNodeScaling scale-up. %d machines stay, because they have joined the cluster and have not been drained", spared)
	}
	return unjoined
}

// abandonsWholeGroup reports whether the autoscaler is undoing a zeroOrMaxNodeScaling scale-up.
func (t *txn) abandonsWholeGroup(refs []NodeRef) bool {
	atomic := t.spec.Options.ZeroOrMaxNodeScaling
	namesANode := slices.ContainsFunc(refs, func(ref NodeRef) bool { return !ref.isFakeNode() })
	return atomic != nil && *atomic && !namesANode
}
