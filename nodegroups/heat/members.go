package heat

import (
	"context"
	"strings"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// memory is what Heat forgets about a member: the server of one that is
// leaving, and whether one that it is updating had ever finished.
type memory struct {
	nodegroups.Member
	// physicalID tells a member from a later one at the same index.
	physicalID string
	// gone is set once Nova has said that the server no longer exists.
	gone bool
}

// members joins Heat's view with Nova's.
func (g *Group) members(ctx context.Context, s *snapshot) ([]nodegroups.Member, error) {
	names, err := g.serverNames(ctx)
	if err != nil {
		return nil, err
	}
	all, err := g.leavers(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, index := range s.present() {
		member, err := g.member(ctx, s, index, names)
		if err != nil {
			return nil, err
		}
		all = append(all, member)
	}
	g.known = make(map[string]memory, len(all))
	members := make([]nodegroups.Member, len(all))
	for i, member := range all {
		if member.ID != "" {
			member.ProviderID = "openstack:///" + member.ID
		}
		if name, listed := names[member.ID]; listed {
			member.Name = name
		}
		g.known[member.Key], members[i] = member, member.Member
	}
	return members, nil
}

func (g *Group) member(ctx context.Context, s *snapshot, index string, names map[string]string) (memory, error) {
	row, id := s.rows[index], s.serverID(index)
	completeWithoutID := id == "" && strings.HasSuffix(string(row.Status), "_COMPLETE")
	// Heat gives a nested stack's own id if its template has no OS::stack_id output.
	namesNestedStack := id != "" && id == row.PhysicalID && hasNested(row)
	if completeWithoutID || namesNestedStack {
		return memory{}, fault.Errorf(fault.Permanent, "stack %s, member %s: %w", g.ref.Name, index, errAnonymous)
	}
	before := g.known[index]
	if before.physicalID != row.PhysicalID {
		before = memory{}
	}
	now := memory{Member: nodegroups.Member{Key: index, Machine: machine.Machine{ID: id}}, physicalID: row.PhysicalID}
	now.State, now.Failure = s.state(index, before.State)
	if before.ID == id {
		now.Name, now.gone = before.Name, before.gone
	}
	if _, listed := names[id]; listed || now.State != nodegroups.Running {
		return now, nil
	}
	// Heat never notices that a server was deleted in Nova. A list proves nothing:
	// the server may have been renamed, or its cell may be down.
	if !now.gone {
		var err error
		now.gone, err = g.serverGone(ctx, id)
		if err != nil {
			return memory{}, err
		}
	}
	if now.gone {
		now.State, now.Failure = nodegroups.Failed, &nodegroups.Failure{Code: "ServerDeleted", Message: "server " + id + " was deleted in Nova, and Heat still counts it"}
	}
	return now, nil
}

// serverNames maps the ids of the servers that may be members to their names.
func (g *Group) serverNames(ctx context.Context) (map[string]string, error) {
	prefix := ""
	if g.config.OfMagnum {
		prefix = g.ref.Name + "-"
	}
	servers, err := g.api.client.Servers(ctx, prefix)
	names := make(map[string]string, len(servers))
	for _, server := range servers {
		names[server.ID] = server.Name
	}
	return names, err
}

// serverGone counts a soft-deleted server, which is no working member.
func (g *Group) serverGone(ctx context.Context, id string) (bool, error) {
	server, gone, err := g.api.client.Server(ctx, id)
	return gone || server.Status == "SOFT_DELETED", err
}

func hasNested(row resource) bool {
	_, ok := row.nested()
	return ok
}

// state judges a member by its row and by what it was when last observed.
func (s *snapshot) state(index string, before nodegroups.State) (nodegroups.State, *nodegroups.Failure) {
	row, begun := s.rows[index]
	// A stack update puts healthy members into UPDATE_IN_PROGRESS too. So with no
	// earlier observation, as after a restart, one that has a server and is past CREATE
	// counts as running.
	created := s.serverID(index) != "" && row.Status.Action() != "CREATE"
	noSignOfTrouble := before == "" || before == nodegroups.Running
	healthy := created && noSignOfTrouble
	switch {
	case !begun && s.stack.Status.Failed():
		return nodegroups.Failed, failure("the update failed before it reached this member: " + s.stack.Reason)
	case !begun:
		return nodegroups.Creating, nil
	case row.Status.InProgress() && healthy:
		return nodegroups.Running, nil
	case row.Status.InProgress():
		return nodegroups.Creating, nil
	case !row.Status.Failed():
		return nodegroups.Running, nil
	case row.Status == "UPDATE_FAILED" && healthy && !strings.Contains(row.Reason, "ResourceInError"):
		return nodegroups.Running, nil
	case s.interrupted(row):
		return nodegroups.Creating, nil
	}
	return nodegroups.Failed, failure(row.Reason)
}

// interrupted reports whether a member has failed only because a newer update
// cancelled what it was doing. That update will take it up again.
func (s *snapshot) interrupted(row resource) bool {
	return strings.Contains(row.Reason, "cancelled") && s.stack.Status.InProgress()
}
