package heat

import (
	"cmp"
	"context"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// Driver scales the ResourceGroup of a stack that no other service owns.
type Driver struct{ group *Group }

// New makes no request.
func New(client *openstackclient.Client, config Config) *Driver {
	return &Driver{group: NewGroup(client, config)}
}

// Observe implements [nodegroups.Driver].
func (d *Driver) Observe(ctx context.Context) (nodegroups.Observation, error) {
	observation, _, err := d.group.Observe(ctx)
	return observation, err
}

// Apply implements [nodegroups.Driver].
func (d *Driver) Apply(ctx context.Context, change nodegroups.Change) error {
	g := d.group
	return g.Resize(ctx, change, func(ctx context.Context, resize Resize) error {
		return g.api.patch(ctx, g.ref, map[string]any{g.wired.count: resize.Count, g.wired.removal: resize.Remove})
	})
}

// Template implements [nodegroups.Driver].
func (d *Driver) Template(ctx context.Context) (nodegroups.Template, error) {
	// This may run beside Observe, so it takes a view of its own.
	g := NewGroup(d.group.api.client, d.group.config)
	if err := g.locate(ctx); err != nil {
		return nodegroups.Template{}, err
	}
	root, err := g.api.stack(ctx, g.ref)
	if err != nil {
		return nodegroups.Template{}, err
	}
	server := Server{Flavor: cmp.Or(g.config.Flavor, g.wired.flavor.in(root.Parameters)), Zone: g.wired.zone.in(root.Parameters)}
	if server.Flavor == "" {
		return nodegroups.Template{}, fault.Errorf(fault.Permanent, "resource_def of %s in stack %s has no plain flavor property: set the group's flavor", g.wired.resource, g.ref.Name)
	}
	return server.Template(ctx, g.api.client)
}

// Parameters reads a stack's parameters. They may hold secrets.
func Parameters(ctx context.Context, client *openstackclient.Client, nameOrID string) (map[string]string, error) {
	ref, err := api{client}.find(ctx, nameOrID)
	if err != nil {
		return nil, err
	}
	root, err := api{client}.stack(ctx, ref)
	return root.Parameters, err
}
