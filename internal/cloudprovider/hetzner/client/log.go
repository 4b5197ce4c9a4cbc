package hetznerclient

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
)

// logPosition is a place in the project's log of server actions.
type logPosition struct {
	known bool
	// after is the id up to which every action that matters is finished and on record.
	after int64
}

// harmless are frequent commands that change nothing that is kept of a server.
// Any other, also one that Hetzner adds later, makes it be read again.
var harmless = map[string]bool{
	"attach_volume": true, "detach_volume": true, "create_image": true, "apply_firewall": true, "remove_firewall": true,
	"assign_floating_ip": true, "unassign_floating_ip": true, "change_dns_ptr": true, "request_console": true,
}

// advance returns the position after these actions, which stays before any that still runs.
func advance(from int64, actions []*hcloud.Action) logPosition {
	for _, a := range actions {
		from = max(from, a.ID)
	}
	for _, a := range actions {
		if a.Status == hcloud.ActionStatusRunning && !harmless[a.Command] {
			from = min(from, a.ID-1)
		}
	}
	return logPosition{known: true, after: from}
}

func (v *Inventory) logPage(ctx context.Context, page int) (actions []*hcloud.Action, last bool, err error) {
	actions, reply, err := v.api.Server.Action.List(ctx, hcloud.ActionListOpts{
		ListOpts: hcloud.ListOpts{Page: page, PerPage: pageSize}, Sort: []string{"id:desc"},
	})
	if err != nil {
		return nil, false, ReadError(err, "listing the actions of servers")
	}
	return actions, reply.Meta.Pagination == nil || reply.Meta.Pagination.NextPage == 0, nil
}

func (v *Inventory) logEnd(ctx context.Context) (logPosition, error) {
	actions, _, err := v.logPage(ctx, 1)
	if err != nil {
		return logPosition{}, err
	}
	return advance(0, actions), nil
}

// followLog reads again the servers that the log says have changed, or all of
// them if the log can't tell or is the longer read.
func (v *Inventory) followLog(ctx context.Context) error {
	actions, complete, err := v.readLog(ctx)
	if errors.Is(err, errBudget) {
		return err
	}
	if !complete {
		return v.listAll(ctx)
	}
	return v.applyLog(ctx, actions)
}

func (v *Inventory) applyLog(ctx context.Context, actions []*hcloud.Action) error {
	if err := v.readUnknown(ctx, v.records.note(actions)); err != nil {
		return err
	}
	if err := v.reread(ctx); err != nil {
		return err
	}
	v.records.account(actions)
	v.log, v.logged = advance(v.log.after, actions), time.Now()
	return nil
}

// readUnknown puts servers on record. New ones are on the first pages.
func (v *Inventory) readUnknown(ctx context.Context, ids []int64) error {
	if len(ids) > 1 {
		oldestWanted := slices.Min(ids)
		more := func(read int, oldest int64) bool { return oldest > oldestWanted && read <= pages(len(ids)) }
		if _, err := v.readPages(ctx, more); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if _, _, err := v.Get(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (v *Inventory) readLog(ctx context.Context) (actions []*hcloud.Action, complete bool, err error) {
	for page := 1; v.log.known && page <= pages(v.records.count()); page++ {
		batch, last, err := v.logPage(ctx, page)
		if err != nil {
			return nil, false, err
		}
		for _, a := range batch {
			if a.ID <= v.log.after {
				return actions, true, nil
			}
			actions = append(actions, a)
		}
		if last {
			return actions, true, nil
		}
	}
	return nil, false, nil
}

// note distrusts the records that these actions touch, and returns the servers
// that have none.
func (r *records) note(actions []*hcloud.Action) (unknown []int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	asked := map[int64]bool{}
	for _, a := range actions {
		if _, old := r.accounted[a.ID]; old || harmless[a.Command] {
			continue
		}
		for _, resource := range a.Resources {
			_, gone := r.tombstones[resource.ID]
			switch s := r.servers[resource.ID]; {
			case resource.Type != hcloud.ActionResourceTypeServer || gone:
			case a.Command == "delete_server" && a.Status == hcloud.ActionStatusSuccess:
				r.bury(resource.ID)
			case s != nil && len(s.actions) > 0: // It is read again when they end.
			case s != nil:
				r.distrust(s)
			case !asked[resource.ID]:
				asked[resource.ID] = true
				unknown = append(unknown, resource.ID)
			}
		}
	}
	return unknown
}

// account keeps finished actions from causing a second read while an older one
// holds the log's position back.
func (r *records) account(actions []*hcloud.Action) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range actions {
		if a.Status != hcloud.ActionStatusRunning {
			r.accounted[a.ID] = time.Now()
		}
	}
}
