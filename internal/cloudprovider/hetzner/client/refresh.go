package hetznerclient

import (
	"context"
	"errors"
	"time"
)

// pageEvery is the number of refreshes after which a page of servers is read.
const pageEvery = 5

// followOthers notices what others have done, by the cheapest read that can. The
// action log shows every change but one of labels or name. For those, and as a check
// on the log, the pages of servers are read in turn. So an idle hour costs the same
// whatever the project's size.
func (v *Inventory) followOthers(ctx context.Context) error {
	if time.Since(v.checked) < v.interval {
		return nil
	}
	if v.small() {
		return v.listAll(ctx)
	}
	actions, complete, err := v.readLog(ctx)
	switch {
	case errors.Is(err, errBudget):
	case err != nil, !v.log.known:
		err = v.followWithoutLog(ctx)
	case complete:
		err = v.applyLog(ctx, actions)
	default:
		err = v.listAll(ctx)
	}
	if err == nil && time.Since(v.paged) >= pageEvery*v.interval {
		err = v.readStalest(ctx)
	}
	if err == nil {
		v.checked = time.Now()
	}
	return err
}

// small is true while a full list costs about as much as following the log, and
// until there has been one.
func (v *Inventory) small() bool { return !v.listed || pages(v.records.count()) <= 2 }

// followWithoutLog finds new servers on the first page, and a deletion in its count.
// Everything else takes a full list.
func (v *Inventory) followWithoutLog(ctx context.Context) error {
	page, err := v.readPage(ctx, 1)
	if err != nil {
		return err
	}
	if !v.records.agrees(page) || time.Since(v.logged) >= pageEvery*v.interval {
		return v.listAll(ctx)
	}
	return nil
}

// readStalest reads the page of the server that has gone longest unread, and checks
// the records against its count.
func (v *Inventory) readStalest(ctx context.Context) error {
	id, newer := v.records.stalest()
	page, err := v.readPage(ctx, newer/pageSize+1)
	if err != nil {
		return err
	}
	// It has slid to another page, or has gone without a trace in the log.
	if id != 0 && !v.records.readSince(id, page.asOf) {
		if _, _, err := v.Read(ctx, id); err != nil {
			return err
		}
	}
	// The count may show a change that came just after the log was read.
	if !v.records.agrees(page) {
		if err := v.followLog(ctx); err != nil {
			return err
		}
	}
	if !v.records.agrees(page) {
		return v.listAll(ctx)
	}
	v.paged = time.Now()
	return nil
}

// stalest returns the server that has gone longest unread, and how many are newer.
func (r *records) stalest() (id int64, newer int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var read version
	for _, s := range r.servers {
		staler := id == 0 || s.read < read
		if staler && !s.Dropped {
			id, read = s.ID, s.read
		}
	}
	for _, s := range r.servers {
		if s.ID > id && !s.Dropped {
			newer++
		}
	}
	return id, newer
}

func (r *records) readSince(id int64, asOf version) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.servers[id]
	return s != nil && s.read >= asOf
}

// agrees reports whether a page's count of servers, if it has one, fits the records.
func (r *records) agrees(page serverPage) bool {
	if !page.counted {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	certain, possible := 0, 0
	for _, s := range r.servers {
		if s.Dropped {
			continue
		}
		possible++
		settled := s.Work == Idle && s.reread.IsZero()
		predatesPage := s.ID <= page.newest || s.version < page.asOf
		if settled && predatesPage {
			certain++
		}
	}
	for _, g := range r.tombstones {
		if g.version > page.asOf {
			possible++
		}
	}
	return certain <= page.total && page.total <= possible
}
