package hetznerclient

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
)

const (
	// logEvery is the number of refreshes after which the action log is read
	// even though the count of servers is right.
	logEvery = 5
	// listPasses limits how often a first list that was torn is read again.
	listPasses = 3
)

// followOthers notices what others have done, by the cheapest read that can.
// New servers are on the first page, newest first; a deletion shows in that
// page's count, and the action log names its victim. Only a change of labels or
// name leaves no trace, and waits for the next full list.
func (v *Inventory) followOthers(ctx context.Context) error {
	if time.Since(v.counted) < v.interval {
		return nil
	}
	// Full lists cost the same in an hour whatever the project's size.
	if v.small() || time.Since(v.listed) > time.Duration(pages(v.total))*v.interval*3/2 {
		return v.listAll(ctx)
	}
	asOf, known := v.records.now(), v.newest
	head, err := v.readPages(ctx, func(_ int, oldest int64) bool { return oldest > known })
	if err != nil {
		return err
	}
	if !v.records.agrees(asOf, head.total, head.newest) || time.Since(v.logged) >= logEvery*v.interval {
		if err := v.followLog(ctx); err != nil {
			return err
		}
	}
	if !v.records.agrees(asOf, head.total, head.newest) {
		return v.listAll(ctx)
	}
	v.counted, v.total, v.newest = time.Now(), head.total, max(v.newest, head.newest)
	return nil
}

// agrees reports whether Hetzner's count of servers, from a read that began at
// asOf and in which newest was the highest id, fits the records.
func (r *records) agrees(asOf version, total int, newest int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	certain, possible := 0, 0
	for _, s := range r.servers {
		if s.Dropped {
			continue
		}
		possible++
		settled := s.Work == Idle && s.reread.IsZero()
		predatesList := s.ID <= newest || s.version < asOf
		if settled && predatesList {
			certain++
		}
	}
	for _, g := range r.tombstones {
		if g.version > asOf {
			possible++
		}
	}
	return certain <= total && total <= possible
}

// small is true while a full list costs no more than the first page and the log.
func (v *Inventory) small() bool { return pages(v.total) <= 2 }

func pages(servers int) int { return (servers + pageSize - 1) / pageSize }

func (v *Inventory) listAll(ctx context.Context) error {
	first := v.listed.IsZero()
	// No group can be observed until the first full list, so that may spend the reserved
	// API budget.
	if first && budget.Of(ctx) == budget.Normal {
		ctx = budget.With(ctx, budget.Urgent)
	}
	position := v.log
	if first || !v.small() {
		// The list covers the log up to here. Without a position, each later
		// use of the log becomes a full list.
		position, _ = v.logEnd(ctx)
	}
	var (
		asOf version
		list listing
		err  error
	)
	for range listPasses {
		asOf = v.records.now()
		list, err = v.readPages(ctx, func(int, int64) bool { return true })
		if err != nil {
			return err
		}
		// A deletion between two pages hides a live server. One that is on
		// record is asked for below, but at first none is.
		if !first || !list.torn {
			break
		}
	}
	for _, missed := range v.records.where(func(s *record) bool { return s.version < asOf && !s.Dropped && len(s.actions) == 0 }) {
		if _, _, err := v.Read(ctx, missed.ID); err != nil {
			return err
		}
	}
	now := time.Now()
	v.counted, v.logged, v.listed = now, now, now
	v.total, v.newest, v.log = list.total, max(v.newest, list.newest), position
	return nil
}

type listing struct {
	total  int
	newest int64
	// torn is set if servers came or went between the pages.
	torn bool
}

// readPages puts servers on record, newest first, for as long as more says so.
func (v *Inventory) readPages(ctx context.Context, more func(pagesRead int, oldest int64) bool) (listing, error) {
	var list listing
	for page := 1; ; page++ {
		asOf := v.records.now()
		servers, reply, err := v.api.Server.List(ctx, hcloud.ServerListOpts{
			ListOpts: hcloud.ListOpts{Page: page, PerPage: pageSize}, Sort: []string{"id:desc"},
		})
		if err != nil {
			return list, ReadError(err, "listing servers")
		}
		v.records.saw(asOf, servers...)
		total, last := len(servers), true
		if p := reply.Meta.Pagination; p != nil {
			total, last = p.TotalEntries, p.NextPage == 0
		}
		if page == 1 {
			list.total = total
		}
		list.torn = list.torn || total != list.total
		for _, s := range servers {
			list.newest = max(list.newest, s.ID)
		}
		if last || len(servers) == 0 || !more(page, servers[len(servers)-1].ID) {
			return list, nil
		}
	}
}

// reread renews the records that are no longer trusted. Those that are among
// the newest, as after a scale-up, come a page at a time.
func (v *Inventory) reread(ctx context.Context) error {
	now := time.Now()
	due := func(s *record) bool { return !s.reread.IsZero() && !s.reread.After(now) }
	wanted := v.records.where(due)
	if len(wanted) == 0 {
		return nil
	}
	if n := pagesWorthReading(v.records.where(func(s *record) bool { return !s.Dropped }), wanted); n > 0 {
		if _, err := v.readPages(ctx, func(read int, _ int64) bool { return read < n }); err != nil {
			return err
		}
	}
	for _, s := range v.records.where(due) {
		if _, _, err := v.Read(ctx, s.ID); err != nil {
			return err
		}
	}
	return nil
}

// pagesWorthReading returns the number of pages that, with one request for each
// wanted server beyond them, makes the fewest requests. Both lists are oldest first.
func pagesWorthReading(all, wanted []Server) int {
	best, cheapest := 0, len(wanted)
	for n := 1; n <= pages(len(all)); n++ {
		oldest := all[max(0, len(all)-n*pageSize)].ID
		beyond := slices.IndexFunc(wanted, func(s Server) bool { return s.ID >= oldest })
		if beyond >= 0 && n+beyond < cheapest {
			best, cheapest = n, n+beyond
		}
	}
	return best
}
