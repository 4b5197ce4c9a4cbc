package linodesim

import (
	"context"
	"net/http"
	"strings"

	"github.com/tidyscale/tidyscale/internal/sim"
)

func (c *Cloud) routes() *http.ServeMux {
	mux := http.NewServeMux()
	one := func(pattern, scope string, h handler) { mux.Handle(pattern, c.endpoint(scope, &c.others, h)) }
	many := func(pattern, scope string, h handler) { mux.Handle(pattern, c.endpoint(scope, &c.lists, h)) }

	mux.HandleFunc("/", sim.Unsimulated)
	mux.HandleFunc("/v4beta/", func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(context.WithValue(r.Context(), betaKey{}, true))
		r.URL.Path = strings.Replace(r.URL.Path, "/v4beta/", "/v4/", 1)
		mux.ServeHTTP(w, r)
	})
	one("GET /v4/linode/types/{type}", "", getType)
	many("GET /v4/linode/instances", "linodes", paged(c.listInstances))
	one("GET /v4/linode/instances/{instance}", "linodes", c.getInstance)
	one("GET /v4/linode/instances/{instance}/ips", "linodes", c.getInstanceAddresses)
	many("GET /v4/linode/instances/{instance}/nodebalancers", "linodes", paged(c.listInstanceBalancers))

	many("GET /v4/vpcs", "vpc", paged(c.listVPCs))
	many("GET /v4/vpcs/ips", "ips", paged(c.listVPCAddresses))
	many("GET /v4/vpcs/{vpc}/subnets", "vpc", paged(c.listSubnets))
	many("GET /v4/vpcs/{vpc}/ips", "ips", paged(c.listAddressesInVPC, "subnet_id"))
	many("GET /v4/vpcs/{vpc}/ipv6s", "ips", paged(c.listIPv6InVPC, "subnet_id"))

	const cluster = "/v4/lke/clusters/{cluster}"
	one("GET "+cluster, "lke", inCluster(c.getCluster))
	many("GET "+cluster+"/pools", "lke", inCluster(paged(c.listPools)))
	one("POST "+cluster+"/pools", "lke", inCluster(c.postPool))
	one("GET "+cluster+"/pools/{pool}", "lke", inCluster(c.getPool))
	one("PUT "+cluster+"/pools/{pool}", "lke", inCluster(c.putPool))
	one("DELETE "+cluster+"/pools/{pool}", "lke", inCluster(c.deletePool))
	one("DELETE "+cluster+"/nodes/{node}", "lke", inCluster(c.deleteNode))

	const (
		scope    = "nodebalancers"
		balancer = "/v4/nodebalancers/{balancer}"
		config   = balancer + "/configs/{config}"
	)
	many("GET /v4/nodebalancers", scope, paged(c.listBalancers, "ipv4", "ipv6"))
	one("POST /v4/nodebalancers", scope, c.postBalancer)
	one("GET "+balancer, scope, c.getBalancer)
	one("PUT "+balancer, scope, c.putBalancer)
	one("DELETE "+balancer, scope, c.deleteBalancer)
	many("GET "+balancer+"/firewalls", scope, paged(c.listBalancerFirewalls))
	many("GET "+balancer+"/vpcs", scope, paged(c.listBalancerVPCs))
	many("GET "+balancer+"/configs", scope, unfilterable(paged(c.listConfigs)))
	one("POST "+balancer+"/configs", scope, c.postConfig)
	one("DELETE "+config, scope, c.deleteConfig)
	one("POST "+config+"/rebuild", scope, c.postRebuild)
	many("GET "+config+"/nodes", scope, unfilterable(paged(c.listBackends)))
	one("POST "+config+"/nodes", scope, c.postBackend)
	one("GET "+config+"/nodes/{backend}", scope, c.getBackend)
	one("DELETE "+config+"/nodes/{backend}", scope, c.deleteBackend)
	return mux
}

// betaKey marks a request to /v4beta, which is /v4 with LKE Enterprise's fields.
type betaKey struct{}

func isBeta(r *http.Request) bool { return r.Context().Value(betaKey{}) != nil }

func inCluster(handle handler) handler {
	return func(r *http.Request) (object, *refusal) {
		if pathID(r, "cluster") != ClusterID {
			return nil, notFound
		}
		return handle(r)
	}
}
