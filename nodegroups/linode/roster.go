package linode

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	linodeclient "github.com/tidyscale/tidyscale/internal/cloudprovider/linode/client"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// roster works out who is in one pool. The pool's own list is not enough: it
// drops a node before the Linode is gone, and can leave out running ones.
type roster struct {
	cluster *Cluster
	// known holds the members that had a Linode when last read, by its id.
	known map[int]nodegroups.Member
	// dismissed holds the Linodes whose deletion LKE has accepted, with true
	// once the pool's count has shown it.
	dismissed map[int]bool
	// complete is set once every node that the pool counts has been named.
	complete bool
}

func newRoster(cluster *Cluster) *roster {
	return &roster{cluster: cluster, known: map[int]nodegroups.Member{}, dismissed: map[int]bool{}}
}

// members returns the pool's members, but for those that it counts and has yet
// to name.
func (r *roster) members(ctx context.Context, pool *linodego.LKENodePool, account account) ([]nodegroups.Member, error) {
	nodes := slices.Clone(pool.Linodes)
	if len(nodes) < pool.Count {
		unlisted, err := r.unlisted(pool, account)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, unlisted...)
	}

	r.complete = r.complete || len(nodes) >= pool.Count
	surplus := len(nodes) > pool.Count
	for id, shown := range r.dismissed {
		r.dismissed[id] = shown || surplus
	}

	var members []nodegroups.Member
	known := map[int]nodegroups.Member{}
	for _, node := range nodes {
		member := r.member(node, surplus)
		members = append(members, member)
		if node.InstanceID != 0 {
			known[node.InstanceID] = member
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.known)) {
		member := r.known[id]
		if _, present := known[id]; present || find(members, member.Key) != nil {
			continue
		}
		_, err := r.cluster.client.Instance(ctx, id)
		if fault.Is(err, fault.NotFound) {
			delete(r.dismissed, id)
			continue
		}
		if err != nil {
			return nil, err
		}
		member.State = nodegroups.Deleting
		members, known[id] = append(members, member), member
	}
	r.known = known
	return members, nil
}

// member describes a node. In a pool with more nodes than it counts, some are
// on their way out.
func (r *roster) member(node linodego.LKENodePoolLinode, surplus bool) nodegroups.Member {
	member := nodegroups.Member{Machine: machine.Machine{Name: r.cluster.nodeName(node.ID)}, Key: node.ID, State: nodegroups.Creating}
	if node.InstanceID == 0 {
		return member
	}
	member.ID, member.ProviderID = strconv.Itoa(node.InstanceID), linodeclient.ProviderID(node.InstanceID)
	switch before := r.known[node.InstanceID].State; {
	case before == nodegroups.Deleting && surplus, r.dismissed[node.InstanceID]:
		member.State = nodegroups.Deleting
	// LKE has the one word "not_ready" for booting and for broken.
	case before == nodegroups.Running, node.Status == linodego.LKELinodeReady:
		member.State = nodegroups.Running
	}
	return member
}

// dismiss records that LKE has accepted a member's deletion.
func (r *roster) dismiss(member nodegroups.Member) {
	if id, err := strconv.Atoi(member.ID); err == nil {
		member.State = nodegroups.Deleting
		r.known[id], r.dismissed[id] = member, false
	}
}

func find(members []nodegroups.Member, key string) *nodegroups.Member {
	if i := slices.IndexFunc(members, func(m nodegroups.Member) bool { return m.Key == key }); i >= 0 {
		return &members[i]
	}
	return nil
}

func size(members []nodegroups.Member) int {
	n := 0
	for _, member := range members {
		if member.State != nodegroups.Deleting {
			n++
		}
	}
	return n
}

// sameMachine refuses a victim whose place has been given to another Linode.
// One that had no Linode yet may have got its first.
func sameMachine(victim, now nodegroups.Member) error {
	if victim.ID == "" || victim.ID == now.ID {
		return nil
	}
	return fault.Errorf(fault.Permanent, "%s no longer runs on Linode %s, so it is not deleted", victim.Key, victim.ID)
}
