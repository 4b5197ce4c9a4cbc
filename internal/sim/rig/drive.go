package rig

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/sim"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// patience is how long a wait lasts before it fails the test.
const patience = 30 * time.Minute

// Until waits for done, and fails the test if it doesn't come.
func (r *Rig) Until(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(r.Tick) {
		if time.Now().After(deadline) {
			status, _ := json.MarshalIndent(r.Engine.Status(), "", " ")
			r.t.Fatalf("still waiting after %v for %s; status:\n%s", patience, what, status)
		}
	}
}

// Settle waits until no work is unfinished but cleanup's later checks, no
// instance is on its way in or out, and new machines have had time to join.
func (r *Rig) Settle() {
	r.t.Helper()
	r.Until("the work to finish", func() bool { return r.idle(cleanup.Recheck) })
	time.Sleep(2 * r.Tick)
}

// SettleFully also waits for the later checks.
func (r *Rig) SettleFully() {
	r.t.Helper()
	r.Settle()
	r.Until("the later checks to finish", func() bool { return r.idle("") })
}

func (r *Rig) idle(except cleanup.Step) bool {
	status := r.Engine.Status()
	for _, g := range status.Groups {
		moving := func(i nodegroups.Instance) bool { return i.State != nodegroups.Running && i.Failure == nil }
		if len(g.Work) > 0 || slices.ContainsFunc(g.Instances, moving) {
			return false
		}
	}
	for _, c := range status.Cleanup {
		if slices.ContainsFunc(c.Work, func(w cleanup.Work) bool { return w.Step != string(except) }) {
			return false
		}
	}
	return true
}

// ID returns the id of a group of the World's layout. With no World, group is
// an id already.
func (r *Rig) ID(group string) string {
	if r.World == nil {
		return group
	}
	return r.World.GroupID(group)
}

// Servers returns a group's machines as the World has them, oldest first.
func (r *Rig) Servers(group string) []sim.Server {
	return slices.DeleteFunc(r.World.Servers(), func(s sim.Server) bool { return s.Group != group })
}

// Target returns a group's target size.
func (r *Rig) Target(group string) int {
	r.t.Helper()
	size, err := r.Groups.TargetSize(r.ID(group))
	if err != nil {
		r.t.Fatalf("target size: %v", err)
	}
	return size
}

// Instances returns a group's instances.
func (r *Rig) Instances(group string) []nodegroups.Instance {
	r.t.Helper()
	instances, err := r.Groups.Instances(r.ID(group))
	if err != nil {
		r.t.Fatalf("instances: %v", err)
	}
	return instances
}

// Failed returns a group's failed instances.
func (r *Rig) Failed(group string) []nodegroups.Instance {
	r.t.Helper()
	return slices.DeleteFunc(r.Instances(group), func(i nodegroups.Instance) bool { return i.Failure == nil })
}

// Increase asks for more machines, and fails the test if that is refused.
func (r *Rig) Increase(group string, delta int) {
	r.t.Helper()
	if err := r.Groups.Increase(r.t.Context(), r.ID(group), delta); err != nil {
		r.t.Fatalf("increase: %v", err)
	}
}

// Delete drains the servers' Nodes and asks for their deletion in one call. It
// fails the test if that is refused.
func (r *Rig) Delete(group string, servers ...sim.Server) {
	r.t.Helper()
	var refs []nodegroups.NodeRef
	for _, s := range servers {
		refs = append(refs, r.Drain(s))
	}
	if err := r.Groups.Delete(r.t.Context(), r.ID(group), refs); err != nil {
		r.t.Fatalf("delete: %v", err)
	}
}

// Drain taints a server's Node as the autoscaler does, and returns its Ref.
func (r *Rig) Drain(s sim.Server) nodegroups.NodeRef {
	r.Cluster.Edit(s.Name, func(n *machine.Node) { n.Condemned = true })
	return r.Ref(s)
}

// Ref is how the autoscaler names a server's Node.
func (r *Rig) Ref(s sim.Server) nodegroups.NodeRef {
	ref := nodegroups.NodeRef{Name: s.Name, ProviderID: s.ProviderID, Labels: s.Labels}
	if node := r.Cluster.Node(s.Name); node != nil {
		ref.ProviderID = node.ProviderID
	}
	return ref
}

// FailedRef is how the autoscaler names an instance that was reported as failed.
func FailedRef(instanceID string) nodegroups.NodeRef { return fakeNode(instanceID, "create-error") }

// UnregisteredRef is how it names an instance for which it sees no Node.
func UnregisteredRef(instanceID string) nodegroups.NodeRef {
	return fakeNode(instanceID, "unregistered")
}

func fakeNode(id, reason string) nodegroups.NodeRef {
	return nodegroups.NodeRef{Name: id, ProviderID: id, Annotations: map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": reason}}
}
