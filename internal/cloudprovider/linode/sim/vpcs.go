package linodesim

import (
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Every VPC has two subnets: "default" for Linodes and backends, and "frontend"
// for the addresses of NodeBalancers.
var (
	subnetRange   = netip.MustParsePrefix("10.0.0.0/16")
	frontendRange = netip.MustParsePrefix("10.1.0.0/24")
)

func subnetOf(vpc int) int { return vpc * 10 }

// FrontendSubnet returns the id of a VPC's frontend subnet.
func FrontendSubnet(vpc int) int { return subnetOf(vpc) + 1 }

// vpcs are the cluster's, and any other that something is in.
func (c *Cloud) vpcs() []int {
	ids := []int{VPC}
	for _, i := range c.instances {
		ids = append(ids, i.VPC)
	}
	for _, b := range c.balancers {
		ids = append(ids, b.VPC)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id int) bool { return id == 0 })
}

func (c *Cloud) listVPCs(*http.Request) (objects []object, _ *refusal) {
	for _, id := range c.vpcs() {
		objects = append(objects, object{"id": id, "label": "vpc-" + strconv.Itoa(id), "region": Region})
	}
	return objects, nil
}

func (c *Cloud) listSubnets(r *http.Request) ([]object, *refusal) {
	vpc := pathID(r, "vpc")
	if !slices.Contains(c.vpcs(), vpc) {
		return nil, notFound
	}
	backends, frontends := []object{}, []object{}
	for _, b := range c.balancers {
		if b.VPC == vpc {
			backends = append(backends, object{"id": b.id})
		}
		if b.VPC == vpc && b.Frontend.IsValid() {
			frontends = append(frontends, object{"id": b.id})
		}
	}
	return []object{
		{"id": FrontendSubnet(vpc), "label": "frontend", "ipv4": frontendRange, "nodebalancers": frontends},
		{"id": subnetOf(vpc), "label": "default", "ipv4": subnetRange, "nodebalancers": backends},
	}, nil
}

func (c *Cloud) listAddressesInVPC(r *http.Request) (objects []object, _ *refusal) {
	vpc := pathID(r, "vpc")
	if !slices.Contains(c.vpcs(), vpc) {
		return nil, notFound
	}
	wanted, _ := filterOf(r)
	subnets, filtered := wanted["subnet_id"]
	if filtered && !slices.Contains(strings.Split(subnets, ","), strconv.Itoa(subnetOf(vpc))) {
		return nil, nil
	}
	for _, i := range c.instances {
		if i.VPC == vpc {
			objects = append(objects, i.vpcAddresses()...)
		}
	}
	return objects, nil
}

// listIPv6InVPC has none to list, since the subnets have no IPv6 range.
func (c *Cloud) listIPv6InVPC(r *http.Request) ([]object, *refusal) {
	if !slices.Contains(c.vpcs(), pathID(r, "vpc")) {
		return nil, notFound
	}
	return nil, nil
}

// listBalancerVPCs puts the frontend first, which is the worst case.
func (c *Cloud) listBalancerVPCs(r *http.Request) (objects []object, _ *refusal) {
	b := c.balancerAt(r)
	if b == nil {
		return nil, notFound
	}
	entry := func(id, subnet int, purpose, ipv4 string) object {
		return object{"id": id, "nodebalancer_id": b.id, "vpc_id": b.VPC, "subnet_id": subnet, "purpose": purpose, "ipv4_range": ipv4}
	}
	if b.Frontend.IsValid() {
		objects = append(objects, entry(b.frontendConfig, FrontendSubnet(b.VPC), "frontend", b.Frontend.String()+"/32"))
	}
	if b.VPC != 0 {
		objects = append(objects, entry(b.vpcConfig, subnetOf(b.VPC), "backend", "10.0.255.0/30"))
	}
	return objects, nil
}

// attach puts a new NodeBalancer in the subnets that its creation asks for.
func (c *Cloud) attach(b Balancer, backend, frontend []attachment) (Balancer, *refusal) {
	if len(backend) == 0 && len(frontend) == 0 {
		return b, nil
	}
	if !slices.Equal(backend, []attachment{{subnetOf(VPC)}}) {
		return b, unsimulated("any backend subnet but the cluster's")
	}
	b.VPC = VPC
	if len(frontend) == 0 {
		return b, nil
	}
	if !slices.Equal(frontend, []attachment{{FrontendSubnet(VPC)}}) {
		return b, unsimulated("that frontend subnet")
	}
	b.Frontend = frontendRange.Addr().Next().Next()
	for slices.ContainsFunc(c.balancers, func(other *balancer) bool { return other.VPC == VPC && other.Frontend == b.Frontend }) {
		b.Frontend = b.Frontend.Next()
	}
	return b, nil
}
