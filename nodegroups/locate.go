package nodegroups

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidyscale/tidyscale/internal/machine"
)

const (
	// fakeNodeReason marks a node that the autoscaler made up for an instance with no Node.
	fakeNodeReason = "k8s.io/cluster-autoscaler/fake-node-reason"
	unregistered   = "unregistered"
	// templateLabel marks a node that it made up from a group's template.
	templateLabel = "cluster-autoscaler.kubernetes.io/template-node"
	templateName  = "template-node-for-"
)

// isFakeNode reports whether the reference names an instance and not a Node. The
// autoscaler deletes those without a drain.
func (r NodeRef) isFakeNode() bool {
	return r.Annotations[fakeNodeReason] != "" || r.Name == r.ProviderID
}

// isTemplate reports whether the reference names no machine at all, although
// it may carry a provider ID copied from one.
func (r NodeRef) isTemplate() bool {
	namedAsTemplate := r.ProviderID == "" && strings.HasPrefix(r.Name, templateName)
	return r.Labels[templateLabel] == "true" || namedAsTemplate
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

// location is where in a group a node is: a member, or a launch that has none.
type location struct {
	member, launch int
	clue           machine.Clue
}

const nowhere = -1

// locate finds a node in the group. The error is [machine.ErrNoMatch] or wraps
// [machine.ErrAmbiguous].
func (v *view) locate(n *machine.Node) (location, error) {
	if group, key, ok := parsePlaceholder(n.ProviderID); ok && group == v.group {
		return v.locateKey(key)
	}
	if use, ok := v.snapshot.placeholders[n.ProviderID]; ok {
		return v.locateKey(use.key)
	}
	match, err := v.snapshot.index.Find(n)
	return location{member: match.Position, launch: nowhere, clue: match.Clue}, err
}

func (v *view) locateKey(key string) (location, error) {
	if i, ok := v.launches[key]; ok {
		l := v.record.Launches[i]
		if v.awaited(l) {
			return location{member: nowhere, launch: i, clue: machine.ByProviderID}, nil
		}
		key = cmp.Or(l.Became, key)
	}
	if i, ok := v.snapshot.byKey[key]; ok {
		return location{member: i, launch: nowhere, clue: machine.ByProviderID}, nil
	}
	return location{}, machine.ErrNoMatch
}

// alreadyAsked reports whether a node that is no longer in the group is one
// that an earlier request removed.
func (v *view) alreadyAsked(n *machine.Node) bool {
	// A placeholder stands for no machine, so there is none to be wrong about.
	if group, _, ok := parsePlaceholder(n.ProviderID); ok {
		return group == v.group
	}
	if _, ok := v.snapshot.placeholders[n.ProviderID]; ok {
		return true
	}
	past := machine.NewIndex(v.naming)
	for _, d := range v.record.Deletions {
		if d.calledOff() {
			continue
		}
		sameNode := d.Node != nil && d.Node.Name == n.Name && machine.NamesNoMachine(n.ProviderID)
		sameProviderID := n.ProviderID != "" && n.ProviderID == d.Member.ProviderID
		if sameNode || sameProviderID {
			return true
		}
		past.Add(d.Member.Machine)
	}
	_, err := past.Find(n)
	return err == nil
}

// crossCheck looks for evidence against a node being the member that its
// provider ID names, beyond what one group's index can see.
func crossCheck(ref NodeRef, position int, nodes *machine.Nodes, own *view, others []*view) error {
	watched := nodes.Named(ref.Name)
	if err := own.checkNames(ref, position, watched); err != nil || watched == nil {
		return err
	}
	bothNameMachines := !machine.NamesNoMachine(ref.ProviderID) && !machine.NamesNoMachine(watched.ProviderID)
	if bothNameMachines && ref.ProviderID != watched.ProviderID {
		// OpenStack has several spellings for one machine.
		asked, _ := own.naming.Parse(ref.ProviderID)
		if has, ok := own.naming.Parse(watched.ProviderID); !ok || has != asked {
			return fmt.Errorf("%w: the request says %s, and the Node has provider ID %s", machine.ErrAmbiguous, ref.ProviderID, watched.ProviderID)
		}
	}
	// The request's provider ID may name no machine although the Node's does.
	runsOn, _ := own.naming.Parse(watched.ProviderID)
	if !machine.NamesNoMachine(watched.ProviderID) && runsOn != own.snapshot.Members[position].ID {
		return fmt.Errorf("%w: the Node has provider ID %s, which is another machine's", machine.ErrAmbiguous, watched.ProviderID)
	}
	for _, other := range others {
		if match, err := other.snapshot.index.Find(&machine.Node{SystemUUID: watched.SystemUUID}); err == nil {
			return fmt.Errorf("%w: its SystemUUID %s is that of member %s of group %s",
				machine.ErrAmbiguous, watched.SystemUUID, other.snapshot.Members[match.Position].Key, other.group)
		}
	}
	return nil
}

// checkNames refuses a request whose name and provider ID are those of two machines.
// watched is the Node of that name, or nil.
func (v *view) checkNames(ref NodeRef, position int, watched *machine.Node) error {
	if ref.Name == "" || ref.isFakeNode() {
		return nil
	}
	providerID := ref.ProviderID
	if providerID == "" && watched != nil {
		providerID = watched.ProviderID
	}
	// k3s and RKE2 write the Node's own name after the scheme.
	_, repeated, _ := strings.Cut(providerID, "://")
	if providerID != "" && machine.NamesNoMachine(providerID) && !strings.EqualFold(repeated, ref.Name) {
		return fmt.Errorf("%w: its provider ID %s holds another name", machine.ErrAmbiguous, providerID)
	}
	// A Node may well be named after another server, if Kubernetes itself says so.
	confirmed := watched != nil && watched.ProviderID == providerID
	namesake, err := v.snapshot.index.Find(&machine.Node{Name: ref.Name})
	if err == nil && namesake.Position != position && !confirmed {
		return fmt.Errorf("%w: its name is that of member %s", machine.ErrAmbiguous, v.snapshot.Members[namesake.Position].Key)
	}
	return nil
}
