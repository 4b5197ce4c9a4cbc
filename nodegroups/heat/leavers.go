package heat

import (
	"context"
	"net/url"

	"github.com/tidyscale/tidyscale/nodegroups"
)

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
				servers, err = g.nestedServers(ctx, s)
				if err != nil {
					return nil, err
				}
			}
			now.ID = onlyServer(servers, index)
		}
		switch {
		case row.Status == "DELETE_FAILED" && !s.interrupted(row):
			now.Failure = &nodegroups.Failure{Code: "DeleteFailed", Message: brief(row.Reason)}
		case row.Status != "DELETE_IN_PROGRESS" && s.stack.Status.Failed():
			now.Failure = &nodegroups.Failure{Code: "DeleteFailed", Message: "the update failed before it deleted this member, and the next one will: " + brief(s.stack.Reason)}
		}
		leavers = append(leavers, now)
	}
	return leavers, nil
}

func (g *Group) nestedServers(ctx context.Context, s *snapshot) ([]resource, error) {
	return g.api.resources(ctx, s.nested, url.Values{"nested_depth": {"1"}, "type": {serverType}})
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
