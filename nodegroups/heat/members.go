package heat

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/tidyscale/tidyscale/internal/fault"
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
	prefix := ""
	if g.config.OfMagnum {
		prefix = g.ref.Name + "-"
	}
	names, err := serverNames(ctx, g.api.client, prefix)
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
	if id == "" && strings.HasSuffix(string(row.Status), "_COMPLETE") || id != "" && id == row.PhysicalID && hasNested(row) {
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
		if now.gone, err = serverGone(ctx, g.api.client, id); err != nil {
			return memory{}, err
		}
	}
	if now.gone {
		now.State, now.Failure = nodegroups.Failed, &nodegroups.Failure{Code: "ServerDeleted", Message: "server " + id + " was deleted in Nova, and Heat still counts it"}
	}
	return now, nil
}

func hasNested(row resource) bool {
	_, ok := row.nested()
	return ok
}

// state judges a member by its row and by what it was when last observed.
func (s *snapshot) state(index string, before nodegroups.State) (nodegroups.State, *nodegroups.Failure) {
	row, begun := s.rows[index]
	// Every update passes through every member, the healthy ones too. Without a
	// memory, calling one of those unfinished would be the worse mistake.
	healthy := s.serverID(index) != "" && row.Status.Action() != "CREATE" && (before == "" || before == nodegroups.Running)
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
	case strings.Contains(row.Reason, "cancelled") && s.stack.Status.InProgress():
		// A newer update has interrupted the member, and will take it up again.
		return nodegroups.Creating, nil
	}
	return nodegroups.Failed, failure(row.Reason)
}

// failure classifies one of Heat's reasons, which exist only as text.
func failure(reason string) *nodegroups.Failure {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(reason), phrase) })
	}
	f := &nodegroups.Failure{Code: "HeatFailed", Message: Brief(reason)}
	switch {
	case says("quota exceeded", "overquota", "overlimit", "limitexceeded", "exceedsavailablequota"):
		f.Code, f.OutOfResources = "QuotaExceeded", true
	case says("no valid host"):
		f.Code, f.OutOfResources = "NoValidHost", true
	case says("no more ip addresses"):
		f.Code, f.OutOfResources = "NoFreeAddress", true
	}
	return f
}

// leavers returns the members that Heat is deleting. Each stays until Heat is
// done, because its port, and so its address, outlives its server.
func (g *Group) leavers(ctx context.Context, s *snapshot) ([]memory, error) {
	var leavers []memory
	var servers []resource
	for _, index := range s.leaving() {
		row, before := s.rows[index], g.known[index]
		now := memory{Member: nodegroups.Member{Key: index, State: nodegroups.Deleting}, physicalID: row.PhysicalID}
		switch {
		case before.physicalID == row.PhysicalID && (before.ID != "" || before.State == nodegroups.Deleting):
			now.Machine = before.Machine
		case !hasNested(row):
			now.ID = row.PhysicalID
		default:
			// A leaving member is out of refs_map, so only this slower read has its server.
			if servers == nil {
				var err error
				if servers, err = g.api.resources(ctx, s.nested, "?nested_depth=1&type="+url.QueryEscape(serverType)); err != nil {
					return nil, err
				}
			}
			now.ID = onlyServer(servers, index)
		}
		switch {
		case row.Status == "DELETE_FAILED":
			now.Failure = &nodegroups.Failure{Code: "DeleteFailed", Message: Brief(row.Reason)}
		case row.Status != "DELETE_IN_PROGRESS" && s.stack.Status.Failed():
			now.Failure = &nodegroups.Failure{Code: "DeleteFailed", Message: "the update failed before it deleted this member, and the next one will: " + Brief(s.stack.Reason)}
		}
		leavers = append(leavers, now)
	}
	return leavers, nil
}

// onlyServer returns the server in a member's own stack, or "" if in doubt.
func onlyServer(servers []resource, index string) (id string) {
	for _, server := range servers {
		// Heat's type filter also lets OS::Nova::ServerGroup through.
		if server.Parent != index || server.Type != serverType || server.PhysicalID == "" {
			continue
		}
		if id != "" {
			return ""
		}
		id = server.PhysicalID
	}
	return id
}
