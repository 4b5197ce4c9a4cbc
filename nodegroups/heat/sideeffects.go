package heat

import (
	"context"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// An update converges the whole stack. This file refuses a resize that would
// make Heat do more than resize the group.

// unhealthy marks what the next update replaces: a whole group, if it is one.
const unhealthy = "CHECK_FAILED"

func errUnhealthy(what string) error {
	return fault.Errorf(fault.Permanent, "%s is %s, so any resize would make Heat replace it: update the stack yourself, or undo that with `openstack stack resource mark unhealthy --reset`", what, unhealthy)
}

// checkUnhealthy refuses while Heat would replace a server that nobody drained.
func (g *Group) checkUnhealthy(ctx context.Context, s *snapshot, victims []string) error {
	for _, index := range without(s.present(), victims) {
		id := s.serverID(index)
		if s.rows[index].Status != unhealthy || id == "" {
			continue
		}
		gone, err := g.serverGone(ctx, id)
		if err != nil {
			return err
		}
		if !gone {
			return errUnhealthy("member " + index + " of stack " + s.nested.Name)
		}
	}
	return nil
}

// admitsUpdate looks at the stack and its other resources. Magnum's
// default-worker shares its stack with the masters.
func (s *snapshot) admitsUpdate(neighbours []resource) error {
	switch status := s.stack.Status; {
	case status.Action() == "DELETE" || status.Action() == "SUSPEND":
		return fault.Errorf(fault.Permanent, "it is %s", status)
	case status.InProgress() && status.Action() != "UPDATE":
		return fault.Errorf(fault.TryLater, "it is %s", status)
	}
	for _, other := range append(neighbours, s.group) {
		holdsServers := other.Type == groupType || other.Type == serverType
		switch {
		case other.Status == unhealthy:
			return errUnhealthy(other.Name)
		case other.Name == s.group.Name || !holdsServers:
		case other.Status.Failed():
			return fault.Errorf(fault.Permanent, "%s is %s, and a resize would make Heat rebuild its failed servers: repair it first", other.Name, other.Status)
		case other.Status.InProgress():
			return fault.Errorf(fault.TryLater, "%s is %s", other.Name, other.Status)
		}
	}
	return nil
}
