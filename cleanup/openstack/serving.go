package openstack

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// share is one Service's part of a load balancer.
type share struct {
	service *corev1.Service
	ports   []servedPort
}

type servedPort struct {
	corev1.ServicePort
	pool *pool
}

func (s share) balancer() loadBalancer { return s.ports[0].pool.balancer }

func (b *balancers) Serving(ctx context.Context, services []*corev1.Service, nodes []cleanup.Host) ([]cleanup.Balancer, error) {
	shares, err := b.shares(ctx, services)
	if err != nil || len(shares) == 0 {
		return nil, err
	}
	var pools []*pool
	var groupNames []string
	var machines []machine.Machine
	subnetIDs := []string{b.options.MemberSubnet}
	for _, s := range shares {
		for _, port := range s.ports {
			if !slices.Contains(pools, port.pool) {
				pools = append(pools, port.pool)
			}
		}
		groupNames = append(groupNames, securityGroupName(s.service))
		subnetIDs = append(subnetIDs, s.service.Annotations[memberSubnetAnnotation])
	}
	for _, host := range nodes {
		machines = append(machines, host.Machine)
	}
	subnets, err := b.fill(ctx, pools, subnetIDs...)
	if err != nil {
		return nil, err
	}
	groups, err := listWhere[securityGroup](ctx, b.client, "security-groups", "name", groupNames, groupFields)
	if err != nil {
		return nil, err
	}

	served := make([]cleanup.Balancer, len(shares))
	for i, s := range shares {
		lb, memberSubnet := s.balancer(), b.memberSubnet(s)
		found := cleanup.Balancer{Service: s.service, ID: lb.ID, Name: lb.Name}
		found.MissingRules = missingRules(s, subnets[cmp.Or(memberSubnet, lb.SubnetID)].CIDR, groups)
		for _, port := range s.ports {
			found.Pools = append(found.Pools, port.pool.ID)
			found.Wanted = append(found.Wanted, b.wanted(s.service, port, memberSubnet, nodes)...)
			for _, m := range port.pool.members {
				if m.Status != pendingDelete {
					found.Backends = append(found.Backends, port.pool.backend(m, locate(m, lb, subnets, machines)))
				}
			}
		}
		served[i] = found
	}
	return served, nil
}

// shares finds each Service's pools, in three reads however many there are.
func (b *balancers) shares(ctx context.Context, services []*corev1.Service) ([]share, error) {
	if !slices.ContainsFunc(services, func(s *corev1.Service) bool { return balancerOf(s) != "" }) {
		return nil, nil
	}
	pools, err := b.pools(ctx)
	if err != nil || len(pools) == 0 {
		return nil, err
	}
	listeners, err := listOwn[listener](ctx, b.client, "listeners")
	if err != nil {
		return nil, err
	}
	byID := make(map[string]*pool, len(pools))
	for _, p := range pools {
		byID[p.ID] = p
	}
	var shares []share
	for _, service := range services {
		s, id := share{service: service}, balancerOf(service)
		for _, port := range service.Spec.Ports {
			for _, l := range listeners {
				// Without a node port, OCCM leaves the pool empty.
				if p := byID[l.PoolID]; p != nil && p.balancer.ID == id && port.NodePort != 0 && l.serves(service, port, p.balancer) {
					s.ports = append(s.ports, servedPort{port, p})
				}
			}
		}
		if len(s.ports) > 0 {
			shares = append(shares, s)
		}
	}
	return shares, nil
}

// memberSubnet is the one subnet that OCCM gives all of a Service's members, or
// "" if nothing shows it. The members that exist reflect those of OCCM's
// settings that we can't see.
func (b *balancers) memberSubnet(s share) string {
	chosen := s.service.Annotations[memberSubnetAnnotation]
	for _, port := range s.ports {
		for _, m := range port.pool.members {
			chosen = cmp.Or(chosen, m.SubnetID)
		}
	}
	return cmp.Or(chosen, b.options.MemberSubnet)
}

func (b *balancers) wanted(service *corev1.Service, port servedPort, memberSubnet string, nodes []cleanup.Host) []cleanup.Backend {
	selector, annotated := service.Annotations[nodeSelectorAnnotation]
	if !annotated {
		selector = b.options.NodeSelector
	}
	serial := slices.ContainsFunc(port.pool.members, func(m member) bool { return strings.HasPrefix(m.Name, "member_") })
	var wanted []cleanup.Backend
	for _, host := range nodes {
		ip, ok := memberIP(host.Node, service)
		if !ok || !selects(selector, host.Node.Labels) {
			continue
		}
		address := machine.Address{IP: ip}
		if at := slices.IndexFunc(host.Machine.Addresses, func(a machine.Address) bool { return a.IP == ip }); at >= 0 {
			address = host.Machine.Addresses[at]
		}
		m := member{Name: host.Node.Name, Address: ip, Port: int(port.NodePort)}
		m.SubnetID = cmp.Or(memberSubnet, address.Network)
		if serial {
			m.Name = serialName(m.Name, ip, m.Port)
		}
		// OVN has no HTTP monitors, so it checks the node port itself.
		if port.pool.MonitorID != "" && port.pool.balancer.Provider != ovnProvider {
			m.MonitorPort = int(service.Spec.HealthCheckNodePort)
		}
		wanted = append(wanted, port.pool.backend(m, address))
	}
	return wanted
}
