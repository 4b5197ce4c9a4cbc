package hetznerclient

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/budget"
)

// listPasses limits how often a first list that was torn is read again.
const listPasses = 3

func pages(servers int) int { return (servers + pageSize - 1) / pageSize }

// serverPage is what a page of servers says besides the servers.
type serverPage struct {
	// asOf is when its read began.
	asOf version
	// total is the number of servers in the project, if counted is set.
	total          int
	counted        bool
	newest, oldest int64
	last           bool
}

// readPage puts one page of servers on record. The newest are on the first.
func (v *Inventory) readPage(ctx context.Context, number int) (serverPage, error) {
	page := serverPage{asOf: v.records.now(), last: true}
	servers, reply, err := v.api.Server.List(ctx, hcloud.ServerListOpts{
		ListOpts: hcloud.ListOpts{Page: number, PerPage: pageSize}, Sort: []string{"id:desc"},
	})
	if err != nil {
		return page, ReadError(err, "listing servers")
	}
	v.records.saw(page.asOf, servers...)
	if len(servers) == 0 {
		return page, nil
	}
	page.newest, page.oldest = servers[0].ID, servers[len(servers)-1].ID
	if p := reply.Meta.Pagination; p != nil {
		// Hetzner may leave total_entries null, which the SDK turns into zero.
		page.total, page.counted, page.last = p.TotalEntries, p.TotalEntries > 0, p.NextPage == 0
	}
	return page, nil
}

// readPages reads from the first page for as long as more says so. It reports
// whether servers may have come or gone between the pages.
func (v *Inventory) readPages(ctx context.Context, more func(pagesRead int, oldest int64) bool) (torn bool, err error) {
	known := v.records.count()
	first, err := v.readPage(ctx, 1)
	for page, read := first, 1; err == nil && !page.last && more(read, page.oldest); read++ {
		page, err = v.readPage(ctx, read+1)
		// With no count to go by, only a list that brings nothing new is known to be whole.
		unproven := !first.counted && v.records.count() != known
		torn = torn || unproven || page.total != first.total
	}
	return torn, err
}

func (v *Inventory) listAll(ctx context.Context) error {
	first := !v.listed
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
	var asOf version
	for range listPasses {
		asOf = v.records.now()
		torn, err := v.readPages(ctx, func(int, int64) bool { return true })
		if err != nil {
			return err
		}
		// A deletion between two pages hides a live server. One that is on
		// record is asked for below, but at first none is.
		if !first || !torn {
			break
		}
	}
	for _, missed := range v.records.where(func(s *record) bool { return s.version < asOf && !s.Dropped && len(s.actions) == 0 }) {
		if _, _, err := v.Read(ctx, missed.ID); err != nil {
			return err
		}
	}
	now := time.Now()
	v.checked, v.logged, v.paged = now, now, now
	v.listed, v.log = true, position
	return nil
}

// reread renews the records that are no longer trusted. Those that are among
// the newest, as after a scale-up, come a page at a time.
func (v *Inventory) reread(ctx context.Context) error {
	now := time.Now()
	due := func(s *record) bool { return !s.reread.IsZero() && !s.reread.After(now) }
	wanted := v.records.unsettledWhere(due)
	if len(wanted) == 0 {
		return nil
	}
	if n := pagesWorthReading(v.records.where(func(s *record) bool { return !s.Dropped }), wanted); n > 0 {
		if _, err := v.readPages(ctx, func(read int, _ int64) bool { return read < n }); err != nil {
			return err
		}
	}
	for _, s := range v.records.unsettledWhere(due) {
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
