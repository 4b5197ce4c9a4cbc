// Package linodeclient is the one authenticated, paced client of a Linode account,
// shared by the drivers and the cleanup adapters. Every error that it returns
// has a class from package fault, and it never repeats a request.
package linodeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

const (
	requestTimeout = 30 * time.Second
	// pageSize is the API's largest. Lists have the smaller rate limit.
	pageSize = 500
)

// Config is what a Client is made from.
type Config struct {
	// Endpoint is the API's URL, with its version.
	Endpoint string
	// Token is called for each request, so that a rotated token takes effect.
	Token     func() (string, error)
	Transport http.RoundTripper
	UserAgent string
}

// Client is safe for concurrent use.
type Client struct {
	api *linodego.Client
	// beta is the same API under /v4beta, which alone has LKE Enterprise's fields.
	beta *linodego.Client
}

// New makes no request.
func New(config Config) (*Client, error) {
	// linodego reads this variable before it can be overruled, and panics on it.
	if _, err := url.Parse(os.Getenv(linodego.APIHostVar)); err != nil {
		return nil, fmt.Errorf("the variable %s is not a URL", linodego.APIHostVar)
	}
	gate := &gate{token: config.Token, next: config.Transport}
	api, err := newAPI(config, gate)
	if err != nil {
		return nil, err
	}
	beta, err := newAPI(config, gate)
	if err != nil {
		return nil, err
	}
	return &Client{api: api, beta: beta.SetAPIVersion("v4beta")}, nil
}

func newAPI(config Config, gate *gate) (*linodego.Client, error) {
	// linodego never sees the token, and ignores LINODE_CA for a transport
	// that is not net/http's own.
	api := linodego.NewClient(&http.Client{Transport: gate, Timeout: requestTimeout})
	if _, err := api.UseURL(config.Endpoint); err != nil {
		return nil, errors.New("the endpoint is not a URL")
	}
	api.SetDebug(false).SetRetryCount(0).SetUserAgent(config.UserAgent).UseCache(false)
	// Waiting here rather than in the transport keeps it out of the time-out.
	api.OnBeforeRequest(func(r *linodego.Request) error {
		return note(r.Context(), gate.allowance(r.QueryParam).wait(r.Context()))
	})
	return &api, nil
}

// verdictKey holds the place where a request leaves its classified error,
// because linodego flattens whatever passes through it to text.
type verdictKey struct{}

func note(ctx context.Context, err error) error {
	if verdict, ok := ctx.Value(verdictKey{}).(*error); ok {
		*verdict = err
	}
	return err
}

// call makes one request. An error that the gate has not classified, such as
// a reply cut short, gets the fallback class.
func call[T any](ctx context.Context, what string, fallback fault.Class, request func(context.Context) (T, error)) (T, error) {
	var verdict error
	result, err := request(context.WithValue(ctx, verdictKey{}, &verdict))
	if err == nil {
		return result, nil
	}
	if verdict == nil {
		verdict = fault.Wrap(fallback, "", err)
	}
	return result, fmt.Errorf("%s: %w", what, verdict)
}

func read[T any](ctx context.Context, what string, request func(context.Context) (T, error)) (T, error) {
	return call(ctx, "reading "+what, fault.TryLater, request)
}

func write(ctx context.Context, what string, request func(context.Context) error) error {
	_, err := call(ctx, what, fault.OutcomeUnknown, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, request(ctx)
	})
	return err
}

// list reads every page. Pages are cut by position, so a deletion between two
// of them hides an unrelated entry; a total that moves gives that away.
func list[T any](ctx context.Context, what string, request func(context.Context, *linodego.ListOptions) ([]T, error)) ([]T, error) {
	var all []T
	for page, total := 1, 0; ; page++ {
		options := &linodego.ListOptions{PageOptions: &linodego.PageOptions{Page: page}, PageSize: pageSize}
		entries, err := read(ctx, what, func(ctx context.Context) ([]T, error) { return request(ctx, options) })
		if err != nil {
			return nil, err
		}
		if page == 1 {
			total = options.Results
		}
		all = append(all, entries...)
		last := page >= options.Pages
		incomplete := last && len(all) != total
		if options.Results != total || incomplete {
			return nil, fault.Errorf(fault.TryLater, "reading %s: the list changed between its pages", what)
		}
		if last {
			return all, nil
		}
	}
}

// pagesOf is a request for list, where linodego's type lacks a field.
func pagesOf[T any](c *Client, path string) func(context.Context, *linodego.ListOptions) ([]T, error) {
	return func(ctx context.Context, options *linodego.ListOptions) ([]T, error) {
		var page struct {
			Data    []T `json:"data"`
			Pages   int `json:"pages"`
			Results int `json:"results"`
		}
		query := map[string]string{"page": strconv.Itoa(options.Page), "page_size": strconv.Itoa(options.PageSize)}
		// The gate has turned any reply but a success into an error.
		_, err := c.api.R(ctx).SetQueryParams(query).SetResult(&page).Get(path)
		options.Pages, options.Results = page.Pages, page.Results
		return page.Data, err
	}
}
