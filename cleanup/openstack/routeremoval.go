package openstack

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

// RemoveRoute always tries the atomic call first. The list of extensions can't
// decide that: some releases take the call without listing it.
func (r *router) RemoveRoute(ctx context.Context, route cleanup.Route) error {
	neutron, err := r.client.Network(ctx)
	if err != nil {
		return err
	}
	err = removeAtomically(ctx, neutron, route)
	if lacksCall(err) {
		err = r.removeByRewriting(ctx, neutron, route)
	}
	switch {
	case fault.Code(err) == "RouterNotFound":
		return nil
	case fault.Is(err, fault.NotFound):
		return fault.Errorf(fault.TryLater, "removing %s: the reply is not Neutron's own: %w", route, err)
	case err != nil:
		return fmt.Errorf("removing %s: %w", route, err)
	}
	return nil
}

// lacksCall reports whether Neutron itself said that it has no such endpoint.
func lacksCall(err error) bool {
	return openstackclient.Status(err) == http.StatusNotFound && fault.Is(err, fault.Permanent)
}

func removeAtomically(ctx context.Context, neutron *gophercloud.ServiceClient, route cleanup.Route) error {
	left, err := removeSpellings(ctx, neutron, route, extraRoute{route.Destination.String(), route.Gateway.IP.String()})
	if err == nil && len(left) > 0 {
		// It is spelt another way, with host bits or in upper case.
		left, err = removeSpellings(ctx, neutron, route, left...)
	}
	if err == nil && len(left) > 0 {
		return fault.Errorf(fault.TryLater, "router %s still has it", route.Table)
	}
	return err
}

// removeSpellings sends some spellings of a route, and returns those that remain.
func removeSpellings(ctx context.Context, neutron *gophercloud.ServiceClient, route cleanup.Route, spellings ...extraRoute) ([]extraRoute, error) {
	var reply struct {
		Router routerBody `json:"router"`
	}
	_, err := neutron.Put(ctx, openstackclient.URL(neutron, "routers", route.Table, "remove_extraroutes"), //nolint:bodyclose // The SDK closes it.
		listUpdate[extraRoute]{"router": {"routes": spellings}}, &reply, &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK}})
	return slices.DeleteFunc(reply.Router.Routes, func(e extraRoute) bool { return !e.is(route) }), openstackclient.Classify(err)
}

// removeByRewriting is for Neutron with OVN, which only takes a router's whole
// list of routes. OCCM writes that list without If-Match, so it can bring the
// route back. The removal is done only when a later read no longer shows it.
func (r *router) removeByRewriting(ctx context.Context, neutron *gophercloud.ServiceClient, route cleanup.Route) error {
	release, err := r.rewrites.acquire(ctx, route.Table)
	if err != nil {
		return err
	}
	defer release()
	return until(ctx, replacePatience, "other writers still change the router", func() (bool, error) {
		body, err := openstackclient.Get[routerBody](ctx, neutron, "router", "routers", route.Table)
		if err != nil {
			return false, err
		}
		kept := slices.DeleteFunc(slices.Clone(body.Routes), func(e extraRoute) bool { return e.is(route) })
		if len(kept) == len(body.Routes) {
			return true, nil
		}
		return false, replaceList(ctx, neutron, body.Revision, listUpdate[extraRoute]{"router": {"routes": kept}}, "routers", route.Table)
	})
}
