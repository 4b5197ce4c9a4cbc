package hetznerclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/semaphore"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
)

// ErrBehind comes with servers that show all of this client's own changes, but
// perhaps not those of others, because the budget was too low to look.
var ErrBehind = errors.New("changes made by others go unnoticed for now")

// Inventory knows every server of the project. It shows its own writes at once
// and those of others within the refresh interval, and forgets a server only
// when Hetzner has said of that very server that it is gone.
type Inventory struct {
	api      *hcloud.Client
	actions  *actions
	records  *records
	interval time.Duration

	// refreshing guards the rest.
	refreshing *semaphore.Weighted
	// listed is set once there has been a full list.
	listed bool
	// checked is the time of the last refresh. logged is when the log was last
	// followed and paged when a page was last read in its turn, or a full list.
	checked, logged, paged time.Time
	log                    logPosition
	// failure is given to everyone until retry, so that an outage costs one
	// request and not one for each group.
	failure error
	retry   time.Time
}

func newInventory(api *hcloud.Client, actions *actions, interval time.Duration) *Inventory {
	return &Inventory{api: api, actions: actions, records: newRecords(actions.backoff), interval: interval, refreshing: newLock()}
}

// All updates the inventory and returns the servers that match, oldest first.
// They are also valid with an error that wraps [ErrBehind].
func (v *Inventory) All(ctx context.Context, match func(Server) bool) ([]Server, error) {
	err := v.Update(ctx)
	if err != nil && !errors.Is(err, ErrBehind) {
		return nil, err
	}
	return v.Known(match), err
}

// Group is [Inventory.All] for the servers with that value of [GroupLabel].
func (v *Inventory) Group(ctx context.Context, name string) ([]Server, error) {
	err := v.Update(ctx)
	if err != nil && !errors.Is(err, ErrBehind) {
		return nil, err
	}
	return v.records.inGroup(name), err
}

// Known is [Inventory.All] from memory alone.
func (v *Inventory) Known(match func(Server) bool) []Server {
	return v.records.where(func(s *record) bool { return match(s.Server) })
}

// Named returns the server on record with that name.
func (v *Inventory) Named(name string) (Server, bool) {
	found := v.Known(func(s Server) bool { return s.Name == name })
	if len(found) == 0 {
		return Server{}, false
	}
	return found[len(found)-1], true
}

// Get returns a server if it exists. It asks Hetzner only about one that is not
// on record.
func (v *Inventory) Get(ctx context.Context, id int64) (s Server, exists bool, err error) {
	if s, gone := v.records.lookUp(id); gone || s.ID != 0 {
		return s, !gone, nil
	}
	return v.Read(ctx, id)
}

// Read returns a server as it is now, if it exists.
func (v *Inventory) Read(ctx context.Context, id int64) (s Server, exists bool, err error) {
	if s, gone := v.records.lookUp(id); gone {
		return s, false, nil
	}
	asOf := v.records.now()
	raw, _, err := v.api.Server.GetByID(ctx, id)
	switch {
	case err != nil:
	case raw == nil:
		v.records.gone(id)
	case raw.ID != id:
		err = errEmptyReply
	default:
		v.records.saw(asOf, raw)
	}
	if err != nil {
		return Server{}, false, ReadError(err, "reading server "+FormatID(id))
	}
	s, gone := v.records.lookUp(id)
	return s, !gone, nil
}

// ReadNamed returns the server that has a name now, if there is one.
func (v *Inventory) ReadNamed(ctx context.Context, name string) (s Server, exists bool, err error) {
	asOf := v.records.now()
	raw, _, err := v.api.Server.GetByName(ctx, name)
	if err != nil {
		return Server{}, false, ReadError(err, "looking for server "+name)
	}
	defer v.records.doubt(name, false)
	if raw == nil || raw.Name != name {
		return Server{}, false, nil
	}
	v.records.saw(asOf, raw)
	s, gone := v.records.lookUp(raw.ID)
	return s, !gone, nil
}

// Gone reports whether Hetzner has said that a server no longer exists, by
// finishing its deletion or by not finding its id.
func (v *Inventory) Gone(ctx context.Context, id int64) (bool, error) {
	if s, _ := v.records.lookUp(id); s.Work == Deleting {
		if err := v.actions.poll(ctx); err != nil {
			return false, err
		}
		v.records.settle()
		if v.records.awaitsAction(id) {
			return false, nil
		}
	}
	_, exists, err := v.Read(ctx, id)
	return err == nil && !exists, err
}

// CatchUp takes in every change to a server's addresses up to now.
func (v *Inventory) CatchUp(ctx context.Context) error {
	if err := acquire(ctx, v.refreshing); err != nil {
		return err
	}
	defer v.refreshing.Release(1)
	v.records.settle()
	if v.small() {
		return v.listAll(ctx)
	}
	return v.followLog(ctx)
}

// Renew reads these servers again, a page at a time where that is cheaper.
func (v *Inventory) Renew(ctx context.Context, ids []int64) error {
	for _, id := range ids {
		v.records.change(id, v.records.distrust)
	}
	return v.reread(ctx)
}

// Update does the reading that is due. Its error may wrap [ErrBehind].
func (v *Inventory) Update(ctx context.Context) error {
	if err := acquire(ctx, v.refreshing); err != nil {
		return err
	}
	defer v.refreshing.Release(1)
	if time.Now().Before(v.retry) {
		return v.failure
	}
	err := v.followOwn(ctx)
	if err == nil {
		err = v.followOthers(ctx)
		if errors.Is(err, errBudget) && v.listed {
			return fmt.Errorf("%w: %w", ErrBehind, err)
		}
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errBudget) {
		v.failure, v.retry = err, time.Now().Add(v.actions.interval)
	}
	return err
}

// followOwn finds out what has become of this client's writes.
func (v *Inventory) followOwn(ctx context.Context) error {
	ctx = budget.With(ctx, budget.Urgent)
	if err := v.actions.poll(ctx); err != nil {
		return err
	}
	v.records.settle()
	for _, name := range v.records.doubted() {
		if _, _, err := v.ReadNamed(ctx, name); err != nil {
			return err
		}
	}
	return v.reread(ctx)
}
