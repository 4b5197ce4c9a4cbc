package hetznerclient

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// survey follows a large scale-up with one request, where asking by id would take
// one for every 25 actions, and a new server has three. It lists the newest server
// actions that have not succeeded, and returns those of due that are still to be
// asked about by id.
//
// Absence from the list counts as success only for the making of a server, which is
// read afterwards in any case. That a server is gone always takes Hetzner's word.
func (s *actions) survey(ctx context.Context, due []*action) []*action {
	building := slices.DeleteFunc(slices.Clone(due), func(a *action) bool { return a.work != Building })
	if len(building) <= actionsPerRequest {
		return due
	}
	// Only one page is read: an action that ended between two would hide another.
	listed, reply, err := s.api.Server.Action.List(ctx, hcloud.ActionListOpts{
		ListOpts: hcloud.ListOpts{Page: 1, PerPage: pageSize}, Sort: []string{"id:desc"},
		Status: []hcloud.ActionStatus{hcloud.ActionStatusRunning, hcloud.ActionStatusError},
	})
	if err != nil || reply.Meta.Pagination == nil {
		return due
	}
	// The page says nothing of actions below this id.
	var reach int64
	if reply.Meta.Pagination.NextPage != 0 && len(listed) > 0 {
		reach = listed[len(listed)-1].ID
	}
	byID := actionsByID(listed)

	s.mu.Lock()
	defer s.mu.Unlock()
	var rest []*action
	for _, a := range due {
		switch {
		case a.work != Building:
			rest = append(rest, a)
		case byID[a.id] != nil:
			s.update(a, byID[a.id])
		case a.id > reach:
			s.finish(a, nil)
		case time.Since(a.began) >= 2*s.interval:
			// It sits out its first poll and no other, so that a failure shows soon.
			rest = append(rest, a)
		}
	}
	return rest
}

func actionsByID(listed []*hcloud.Action) map[int64]*hcloud.Action {
	byID := map[int64]*hcloud.Action{}
	for _, raw := range listed {
		byID[raw.ID] = raw
	}
	return byID
}
