package linodesim

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidyscale/tidyscale/internal/sim"
)

// The product avoids these traps, so no other test would notice if one went.
func TestTheAPIKeepsItsTraps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := NewWorld(sim.Layout{Groups: []sim.Group{{Name: "a", Min: 1, Max: 9, Size: 2}}})
		oldest := world.Servers()[0]
		pool := fmt.Sprintf("/lke/clusters/%d/pools/%d", ClusterID, world.PoolID("a"))
		configs := fmt.Sprintf("/nodebalancers/%d/configs", world.balancers[0].id)
		nodes := fmt.Sprintf("%s/%d/nodes", configs, world.balancers[0].configs[0].id)
		for _, step := range []struct {
			method, path, filter, body string
			status                     int
			reply                      string
		}{
			{http.MethodGet, configs, `{"port": 80}`, "", 400, "X-Filter"},
			{http.MethodGet, nodes, `{"label": "a"}`, "", 400, "X-Filter"},
			{http.MethodGet, nodes + "?page_size=501", "", "", 400, "page_size"},
			{http.MethodPut, pool, "", `{"count": 0}`, 400, "count"},
			{http.MethodPut, pool, "", `{"count": 3}`, 200, `"instance_id":null`},
			{http.MethodPut, pool, "", `{"count": 2}`, 200, `"instance_id":null`},
			{http.MethodGet, "/linode/instances/" + oldest.ID, "", "", 200, "shutting_down"},
		} {
			request := httptest.NewRequest(step.method, sim.URL+"/v4"+step.path, strings.NewReader(step.body))
			request.Header.Set("Authorization", "Bearer "+Token)
			request.Header.Set("X-Filter", step.filter)
			reply := httptest.NewRecorder()
			world.ServeHTTP(reply, request)
			if reply.Code != step.status || !strings.Contains(reply.Body.String(), step.reply) {
				t.Errorf("%+v: got %d %s", step, reply.Code, reply.Body)
			}
		}
	})
}
