package nodegroups

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/journal"
)

// roster is the journal of a cloud's Fleeting groups. Without it, a new process
// would not know to open the journal of one that is no longer listed.
type roster struct {
	Groups []string `json:"groups,omitempty"`
}

// Clone implements [journal.Record]. The list is replaced and never edited.
func (r roster) Clone() roster { return r }

// Validate implements [journal.Record].
func (r roster) Validate() error {
	if slices.Contains(r.Groups, "") {
		return errors.New("a group has no id")
	}
	return nil
}

// rosterKeeper keeps one cloud's roster for one term. Its trouble stops no group.
type rosterKeeper struct {
	provider *Provider
	cloud    *Cloud
	store    journal.Store
	book     *journal.Book[roster]
}

// update brings back, as retired, the groups that only the roster knows. It
// then writes down those that may still have work.
func (k *rosterKeeper) update(ctx context.Context) (err error) {
	recaller, ok := k.cloud.Source.(Recaller)
	if !ok {
		return nil
	}
	if k.book == nil || k.book.Err() != nil {
		k.book, err = journal.Open[roster](ctx, k.store, journal.Name("roster", k.cloud.Name))
		if err != nil {
			return err
		}
	}
	for _, id := range k.book.Get().Groups {
		spec, err := recaller.Recall(id)
		if err != nil {
			return fmt.Errorf("recalling group %q: %w", id, err)
		}
		k.provider.addRetired(k.cloud, spec)
	}
	var ids []string
	for _, g := range k.provider.of(k.cloud) {
		// A request for a group can still come just after it was last offered.
		s := g.current()
		done := s.book != nil && s.dormant() && time.Since(s.unlisted) > tombstoneFor
		if s.spec.Fleeting && !done {
			ids = append(ids, g.id)
		}
	}
	return k.book.Update(ctx, func(r *roster) error {
		r.Groups = ids
		return nil
	})
}

// addRetired adds a group that is not listed, unless it is known.
func (p *Provider) addRetired(cloud *Cloud, spec Spec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i, known := find(p.all(), spec.ID); !known {
		g := newGroup(p, cloud, spec)
		g.unlisted = time.Now()
		p.groups.Store(new(slices.Insert(slices.Clone(p.all()), i, g)))
	}
}
