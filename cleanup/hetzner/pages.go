package hetzner

import (
	"context"
	"errors"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
)

var errTorn = errors.New("the list changed between its pages")

// pagedList is one of the project's lists.
type pagedList[T any] struct {
	what string
	page func(context.Context, hcloud.ListOpts) ([]T, *hcloud.Response, error)
	id   func(T) int64
}

// whole reads every page. It refuses a list that changed meanwhile, because a
// deletion between two pages hides an entry.
func (l pagedList[T]) whole(ctx context.Context) ([]T, error) {
	all, verified, err := l.readOnce(ctx)
	if err == nil && !verified {
		err = l.readAgain(ctx, all)
	}
	if err != nil {
		return nil, hetznerclient.ReadError(err, "listing "+l.what)
	}
	return all, nil
}

// readOnce can't verify several pages that come without their total, which
// Hetzner may leave null.
func (l pagedList[T]) readOnce(ctx context.Context) (all []T, verified bool, err error) {
	total := 0
	for page := 1; ; page++ {
		batch, reply, err := l.page(ctx, hcloud.ListOpts{Page: page, PerPage: 50})
		if err != nil {
			return nil, false, err
		}
		all = append(all, batch...)
		p := reply.Meta.Pagination
		if p != nil && page > 1 && p.TotalEntries != total {
			return nil, false, errTorn
		}
		if p == nil || p.NextPage == 0 || len(batch) == 0 {
			return all, page == 1 || total > 0, nil
		}
		total = p.TotalEntries
	}
}

func (l pagedList[T]) readAgain(ctx context.Context, first []T) error {
	second, _, err := l.readOnce(ctx)
	if err == nil && !slices.EqualFunc(first, second, func(a, b T) bool { return l.id(a) == l.id(b) }) {
		return errTorn
	}
	return err
}
