package openstack_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// memberReads counts the lists of members that act asks for.
func (p *project) memberReads(act func()) (count int) {
	before := len(p.wire.Requests())
	act()
	for _, request := range p.wire.Requests()[before:] {
		if request.Method == http.MethodGet && strings.Contains(request.Path, "/members") {
			count++
		}
	}
	return count
}

func TestOnlyPoolsThatChangedOrHoldTheMachineAreReadAgain(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.net.SetPageSize(1000)
		host := p.host("node", true)
		for i := range 70 {
			p.balancer(fmt.Sprint("other-", i), fmt.Sprint("10.0.9.", i))
		}
		for _, pool := range p.poolIDs()[1:] {
			p.octavia("pools/"+pool+"/members", "member", object{"address": "10.0.8.8", "protocol_port": 80})
		}
		find := func() { must(p.Balancers.Backends(t.Context(), []machine.Machine{host.Machine}))(t) }
		serve := func() { p.serving(p.net.Service(), host) }
		for _, step := range []struct {
			name string
			act  func()
			want int
		}{
			{"the first search", find, 71},
			{"the next search", find, 1},
			{"a check", serve, 0},
			{"a check after a new member", func() { p.host("new", true); serve() }, 1},
		} {
			if got := p.memberReads(step.act); got != step.want {
				t.Errorf("%s read %d pools, want %d", step.name, got, step.want)
			}
		}
	})
}

func TestAnEditedOrLeavingMemberIsSeen(t *testing.T) {
	inProject(t, func(t *testing.T, p *project) {
		p.host("node", true)
		before, octavia := p.serving(p.net.Service())[0].Backends[0], must(p.client.Octavia(t.Context()))(t)
		replaceMembers := func(members ...object) {
			_, err := octavia.Put(t.Context(), octavia.ServiceURL("lbaas", "pools", before.Pool, "members"), //nolint:bodyclose // The SDK closes it.
				object{"members": append([]object{}, members...)}, nil, nil)
			must(0, err)(t)
		}

		replaceMembers(object{"name": "renamed", "address": before.Address.IP, "protocol_port": before.Port})
		time.Sleep(time.Minute)
		if after := p.serving(p.net.Service())[0].Backends[0]; after.ID != before.ID || after.Name != "renamed" {
			t.Errorf("got %+v", after)
		}
		replaceMembers()
		if left := p.serving(p.net.Service())[0].Backends; len(left) > 0 {
			t.Errorf("while it is being deleted: got %v", left)
		}
	})
}

func (p *project) poolIDs() (ids []string) {
	for _, pool := range must(openstackclient.List[struct{ ID string }](p.t.Context(), must(p.client.Octavia(p.t.Context()))(p.t), nil, "lbaas", "pools"))(p.t) {
		ids = append(ids, pool.ID)
	}
	return ids
}
