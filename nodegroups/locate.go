package nodegroups

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// madeUpReason marks a node that the autoscaler made up for an instance.
	madeUpReason = "k8s.io/cluster-autoscaler/fake-node-reason"
	unregistered = "unregistered"
	// templateLabel marks a node that it made up from a group's template.
	templateLabel = "cluster-autoscaler.kubernetes.io/template-node"
	templateName  = "template-node-for-"
)

// madeUp reports whether the reference names an instance and not a Node. The
// autoscaler deletes those without a drain.
func (r NodeRef) madeUp() bool {
	return r.Annotations[madeUpReason] != "" || r.Name == r.ProviderID
}

// isTemplate reports whether the reference names no machine at all, although
// it may carry a provider ID copied from one.
func (r NodeRef) isTemplate() bool {
	return r.Labels[templateLabel] == "true" || r.ProviderID == "" && strings.HasPrefix(r.Name, templateName)
}

// evidence adds to a reference what only the Node watch knows.
func (r NodeRef) evidence(nodes *machine.Nodes) machine.Node {
	n := machine.Node{Name: r.Name, ProviderID: r.ProviderID}
	if watched := nodes.Named(r.Name); watched != nil {
		n = *watched
		n.ProviderID = cmp.Or(r.ProviderID, watched.ProviderID)
	}
	return n
}

// spot is where in a group a node is: a member, or a launch that has none.
type spot struct {
	member, launch int
	clue           machine.Clue
}

const nowhere = -1

// locate finds a node in the group. The error is [machine.ErrNoMatch] or wraps
// [machine.ErrAmbiguous].
func (v *view) locate(n *machine.Node) (spot, error) {
	if group, key, ok := parsePlaceholder(n.ProviderID); ok && group == v.group {
		return v.locateKey(key)
	}
	if standIn, ok := v.seen.standIns[n.ProviderID]; ok {
		return v.locateKey(standIn.key)
	}
	match, err := v.seen.index.Find(n)
	return spot{member: match.Position, launch: nowhere, clue: match.Clue}, err
}

func (v *view) locateKey(key string) (spot, error) {
	if i, ok := v.launches[key]; ok {
		l := v.record.Launches[i]
		if v.awaited(l) {
			return spot{member: nowhere, launch: i, clue: machine.ByProviderID}, nil
		}
		key = cmp.Or(l.Became, key)
	}
	if i, ok := v.seen.byKey[key]; ok {
		return spot{member: i, launch: nowhere, clue: machine.ByProviderID}, nil
	}
	return spot{}, machine.ErrNoMatch
}

// alreadyAsked reports whether a node that is no longer in the group is one
// that an earlier request removed.
func (v *view) alreadyAsked(n *machine.Node) bool {
	// A placeholder stands for no machine, so there is none to be wrong about.
	if group, _, ok := parsePlaceholder(n.ProviderID); ok {
		return group == v.group
	}
	if _, ok := v.seen.standIns[n.ProviderID]; ok {
		return true
	}
	past := machine.NewIndex(v.naming)
	for _, d := range v.record.Deletions {
		if !d.open() && d.End != gone {
			continue
		}
		sameNode := d.Node != nil && d.Node.Name == n.Name && machine.NamesNoMachine(n.ProviderID)
		if sameNode || n.ProviderID != "" && n.ProviderID == d.Member.ProviderID {
			return true
		}
		past.Add(d.Member.Machine)
	}
	_, err := past.Find(n)
	return err == nil
}

// crossCheck looks for evidence against a node being the member that its
// provider ID names, beyond what one group's index can see.
func crossCheck(ref NodeRef, nodes *machine.Nodes, own *view, others []*view) error {
	watched := nodes.Named(ref.Name)
	if watched == nil {
		return nil
	}
	if !machine.NamesNoMachine(ref.ProviderID) && !machine.NamesNoMachine(watched.ProviderID) && ref.ProviderID != watched.ProviderID {
		asked, _ := own.naming.Parse(ref.ProviderID)
		if has, ok := own.naming.Parse(watched.ProviderID); !ok || has != asked {
			return fmt.Errorf("%w: the request says %s, and the Node has provider ID %s", machine.ErrAmbiguous, ref.ProviderID, watched.ProviderID)
		}
	}
	for _, other := range others {
		if match, err := other.seen.index.Find(&machine.Node{SystemUUID: watched.SystemUUID}); err == nil {
			return fmt.Errorf("%w: its SystemUUID %s is that of member %s of group %s",
				machine.ErrAmbiguous, watched.SystemUUID, other.seen.Members[match.Position].Key, other.group)
		}
	}
	return nil
}
