package heat

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

const (
	groupType  = "OS::Heat::ResourceGroup"
	serverType = "OS::Nova::Server"
)

// stackRef is a stack's path below /stacks. Heat answers a bare name or id
// with a redirect, and only for some paths.
type stackRef struct {
	Name string `json:"stack_name"`
	ID   string `json:"id"`
}

type stack struct {
	Status Status `json:"stack_status"`
	Reason string `json:"stack_status_reason"`
	// Updated is when the last update began, in a form that sorts as text.
	Updated    string            `json:"updated_time"`
	Parameters map[string]string `json:"parameters"`
}

type resource struct {
	Name       string `json:"resource_name"`
	Type       string `json:"resource_type"`
	PhysicalID string `json:"physical_resource_id"`
	Parent     string `json:"parent_resource"`
	Status     Status `json:"resource_status"`
	Reason     string `json:"resource_status_reason"`
	Updated    string `json:"updated_time"`
	Links      []struct {
		Href string `json:"href"`
		Rel  string `json:"rel"`
	} `json:"links"`
	Attributes struct {
		// Removed is nil if Heat could not resolve the attribute.
		Removed *[]string `json:"removed_rsrc_list"`
	} `json:"attributes"`
}

// nested takes only the path from the link, whose host may be one that Heat
// alone can reach.
func (r resource) nested() (stackRef, bool) {
	for _, link := range r.Links {
		if href, err := url.Parse(link.Href); err == nil && link.Rel == "nested" {
			return stackRef{Name: path.Base(path.Dir(href.Path)), ID: path.Base(href.Path)}, true
		}
	}
	return stackRef{}, false
}

// api makes Heat's calls. It decodes into types of its own, because the SDK's
// drop the fields that tell one update from the next.
type api struct{ client *openstackclient.Client }

func (s stackRef) url(service *gophercloud.ServiceClient, below string) string {
	return openstackclient.URL(service, "stacks", s.Name, s.ID) + below
}

func (a api) get(ctx context.Context, ref stackRef, below string, reply any) error {
	service, err := a.client.Heat(ctx)
	if err != nil {
		return err
	}
	if _, err := service.Get(ctx, ref.url(service, below), reply, nil); err != nil { //nolint:bodyclose // The SDK closes it.
		return fmt.Errorf("reading stack %s: %w", ref.Name, openstackclient.Classify(err))
	}
	return nil
}

func (a api) find(ctx context.Context, nameOrID string) (stackRef, error) {
	service, err := a.client.Heat(ctx)
	if err != nil {
		return stackRef{}, err
	}
	query := url.Values{"show_hidden": {"true"}, "name": {nameOrID}}
	if openstackclient.IsUUID(nameOrID) {
		query = url.Values{"show_hidden": {"true"}, "id": {strings.ToLower(nameOrID)}}
	}
	stacks, err := openstackclient.List[stackRef](ctx, service, query, "stacks")
	if err != nil {
		return stackRef{}, fmt.Errorf("looking for stack %s: %w", nameOrID, err)
	}
	switch len(stacks) {
	case 0:
		return stackRef{}, fault.Errorf(fault.Permanent, "the project has no top-level stack %q: compare `openstack stack list`", nameOrID)
	case 1:
		return stacks[0], nil
	}
	return stackRef{}, fault.Errorf(fault.Permanent, "%d stacks are named %q: give the UUID", len(stacks), nameOrID)
}

func (a api) stack(ctx context.Context, ref stackRef) (stack, error) {
	var reply struct{ Stack stack }
	err := a.get(ctx, ref, "?resolve_outputs=false", &reply)
	if err == nil && reply.Stack.Status == "" {
		err = fault.Errorf(fault.TryLater, "Heat's reply holds no stack %s", ref.Name)
	}
	return reply.Stack, err
}

func (a api) template(ctx context.Context, ref stackRef) (document, error) {
	var template document
	err := a.get(ctx, ref, "/template", &template)
	if err == nil && template.Parameters == nil && template.Resources == nil {
		err = fault.Errorf(fault.TryLater, "Heat's reply holds no template of stack %s", ref.Name)
	}
	return template, err
}

func (a api) resource(ctx context.Context, ref stackRef, name string) (resource, error) {
	var reply struct{ Resource resource }
	err := a.get(ctx, ref, "/resources/"+url.PathEscape(name), &reply)
	return reply.Resource, err
}

func (a api) resources(ctx context.Context, ref stackRef, query url.Values) ([]resource, error) {
	service, err := a.client.Heat(ctx)
	if err != nil {
		return nil, err
	}
	resources, err := openstackclient.List[resource](ctx, service, query, "stacks", ref.Name, ref.ID, "resources")
	if err != nil {
		return nil, fmt.Errorf("reading stack %s: %w", ref.Name, err)
	}
	return resources, nil
}

// refs maps each index in the group's present template to its reference.
func (a api) refs(ctx context.Context, group stackRef) (map[string]string, error) {
	var reply struct {
		Output struct {
			Value map[string]string `json:"output_value"`
		}
	}
	if err := a.get(ctx, group, "/outputs/refs_map", &reply); err != nil {
		return nil, err
	}
	if reply.Output.Value == nil {
		return nil, fault.Errorf(fault.TryLater, "Heat could not resolve refs_map of stack %s", group.Name)
	}
	return reply.Output.Value, nil
}

// patch changes parameters and keeps the template and all other parameters.
func (a api) patch(ctx context.Context, ref stackRef, parameters map[string]any) error {
	service, err := a.client.Heat(ctx)
	if err != nil {
		return err
	}
	// A rollback would restore the count and delete, undrained, the members
	// that the failed update had added.
	body := map[string]any{"parameters": parameters, "disable_rollback": true}
	if _, err := service.Patch(ctx, ref.url(service, ""), body, nil, nil); err != nil { //nolint:bodyclose // The SDK closes it.
		return fmt.Errorf("updating stack %s: %w", ref.Name, openstackclient.Classify(err))
	}
	return nil
}
