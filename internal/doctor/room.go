package doctor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/census"
)

func (e *exam) checkRouteTables(ctx context.Context, router cleanup.Router, growth int) {
	if router == nil {
		return
	}
	tables, err := router.Tables(ctx)
	if err != nil {
		e.fail("route tables", err.Error(), "Check the name of the network or router, and that the credentials may read it.")
	}
	for _, table := range tables {
		e.checkRoom("route table "+cmp.Or(table.Name, table.ID), len(table.Routes), table.Limit, growth,
			"Run `tidyscale sweep` to find dead routes. If there are none, lower the groups' max, or use an overlay network.")
	}
}

func (e *exam) checkBalancers(ctx context.Context, balancers cleanup.Balancers, hosts []cleanup.Host, growth int) {
	const check = "load balancers"
	if balancers == nil || len(hosts) == 0 {
		return
	}
	services, err := e.Kubernetes.Services(ctx)
	if err != nil {
		e.warn(check, "not checked: "+err.Error(), "Let this user list Services.")
		return
	}
	serving, err := balancers.Serving(ctx, census.Managed(services), hosts)
	if err != nil {
		e.fail(check, err.Error(), "Check that the credentials may read load balancers.")
	}
	for _, balancer := range serving {
		pools, fullest := map[string]int{}, 0
		for _, backend := range balancer.Backends {
			pools[backend.Pool]++
			fullest = max(fullest, pools[backend.Pool])
		}
		e.checkRoom(fmt.Sprintf("load balancer of %s/%s", balancer.Service.Namespace, balancer.Service.Name), fullest, balancer.Limit, growth,
			"Run `tidyscale sweep` to find dead backends. If there are none, choose a larger load balancer, or give its Service a node selector.")
	}
}

// checkRoom assumes that each new node takes one more place.
func (e *exam) checkRoom(check string, used, limit, growth int, fix string) {
	usage := fmt.Sprintf("%d of %d places are taken", used, limit)
	switch {
	case limit == 0:
		e.pass(check, fmt.Sprintf("%d places are taken, and the cloud states no limit", used))
	case used >= limit:
		e.fail(check, usage+", so the next node gets none", fix)
	case used+growth > limit:
		e.warn(check, fmt.Sprintf("%s, and the groups may add %d nodes", usage, growth), fix)
	default:
		e.pass(check, usage)
	}
}
