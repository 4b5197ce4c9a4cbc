package openstack_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
)

func TestCleanupRemovesRoutesOnNeutronWithOVN(t *testing.T) {
	scenario(t, func(t *testing.T, c *testCloud) {
		c.useOVN()
		s := c.newSite(t, nodeRange, "")
		leaving, staying := s.boot("leaving", "192.0.2.11"), s.boot("staying", "192.0.2.12")
		s.writeRoutes([]route{{"10.100.1.0/24", leaving.ip}, {"10.100.1.128/25", leaving.ip}, {"10.100.2.0/24", staying.ip}})
		t.Cleanup(func() { s.writeRoutes([]route{}) })
		tidyscale := s.cleaner(leaving.node("10.100.1.0/24"), staying.node("10.100.2.0/24")).start()
		findings := tidyscale.Account.Check(t.Context())
		if !slices.ContainsFunc(findings, func(f cloudprovider.Finding) bool {
			return f.Severity == cloudprovider.OK && strings.Contains(f.Message, "OVN")
		}) {
			t.Errorf("doctor says %+v", findings)
		}

		tidyscale.depart(leaving)

		wantSet(t, "routes", s.routes(), "10.100.2.0/24 via 192.0.2.12")
	})
}

// On the lab the two writers go through two Neutron processes.
func TestCleanupWithOVNKeepsRoutesThatAreAddedAtTheSameTime(t *testing.T) {
	const count = 14
	scenario(t, func(t *testing.T, c *testCloud) {
		c.useOVN()
		s := c.newSite(t, nodeRange, "")
		var dead []route
		var live []string
		for i := range count {
			dead = append(dead, route{fmt.Sprintf("10.100.%d.0/24", i), "192.0.2.11"})
		}
		s.writeRoutes(dead)
		t.Cleanup(func() { s.writeRoutes([]route{}) })
		router := must(s.cleaner().Open())(t).Cloud.Router

		var removals sync.WaitGroup
		for _, doomed := range must(router.Tables(t.Context()))(t)[0].Routes {
			removals.Go(func() {
				if err := router.RemoveRoute(t.Context(), doomed); err != nil {
					t.Error(err)
				}
			})
		}
		for i := range count {
			added := route{fmt.Sprintf("10.100.%d.0/24", 100+i), "192.0.2.12"}
			soon(t, "the route is added", func() bool { return s.tryToAdd(added) })
			live = append(live, added.String())
		}
		removals.Wait()

		wantSet(t, "routes", s.routes(), live...)
	})
}

// tryToAdd sends If-Match, so that it never brings a removed route back.
func (s *site) tryToAdd(added route) bool {
	s.t.Helper()
	router := s.readRouter()
	_, err := s.neutron.service.Put(s.neutron.ctx, s.neutron.service.ServiceURL("routers", s.router), //nolint:bodyclose // The SDK closes it.
		object{"router": object{"routes": append(router.Routes, added)}}, nil, &gophercloud.RequestOpts{
			OkCodes: []int{http.StatusOK}, MoreHeaders: map[string]string{"If-Match": fmt.Sprint("revision_number=", router.Revision)},
		})
	if openstackclient.Status(openstackclient.Classify(err)) == http.StatusPreconditionFailed {
		return false
	}
	check(s.t, err)
	return true
}
