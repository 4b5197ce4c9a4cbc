package heat

import (
	"context"
	"fmt"
	"net/url"
	"regexp"

	cloud "github.com/tidyscale/tidyscale/internal/cloud/openstack"
	"github.com/tidyscale/tidyscale/internal/fault"
)

// serverNames maps ids to names. The short list costs Nova a fraction of the
// detailed one.
func serverNames(ctx context.Context, client *cloud.Client, prefix string) (map[string]string, error) {
	nova, err := client.Compute(ctx)
	if err != nil {
		return nil, err
	}
	filter := url.Values{}
	if prefix != "" {
		filter.Set("name", "^"+regexp.QuoteMeta(prefix))
	}
	list, err := cloud.List[struct{ ID, Name string }](ctx, nova, filter, "servers")
	if err != nil {
		return nil, fmt.Errorf("listing servers: %w", err)
	}
	names := make(map[string]string, len(list))
	for _, server := range list {
		names[server.ID] = server.Name
	}
	return names, nil
}

// serverGone reports whether Nova itself says that a server no longer exists.
// A soft-deleted one counts: it keeps its port, but it is no working member.
func serverGone(ctx context.Context, client *cloud.Client, id string) (bool, error) {
	nova, err := client.Compute(ctx)
	if err != nil {
		return false, err
	}
	server, err := cloud.Get[struct{ Status string }](ctx, nova, "server", "servers", id)
	if err == nil {
		return server.Status == "DELETED" || server.Status == "SOFT_DELETED", nil
	}
	if fault.Is(err, fault.NotFound) && fault.Code(err) == "itemNotFound" {
		return true, nil
	}
	return false, fmt.Errorf("reading server %s: %w", id, err)
}
