package openstack

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	cloud "github.com/tidyscale/tidyscale/internal/cloud/openstack"
	"github.com/tidyscale/tidyscale/internal/fault"
)

type securityGroup struct {
	ID    string      `json:"id"`
	Name  string      `json:"name"`
	Rules []groupRule `json:"security_group_rules"`
}

// groupRule leaves out what it does not restrict.
type groupRule struct {
	GroupID            string `json:"security_group_id"`
	Description        string `json:"description,omitempty"`
	Direction          string `json:"direction"`
	EtherType          string `json:"ethertype"`
	Protocol           string `json:"protocol"`
	PortMin            int    `json:"port_range_min"`
	PortMax            int    `json:"port_range_max"`
	RemotePrefix       string `json:"remote_ip_prefix"`
	RemoteGroup        string `json:"remote_group_id,omitempty"`
	RemoteAddressGroup string `json:"remote_address_group_id,omitempty"`
}

var (
	groupFields     = []string{"id", "name", "security_group_rules"}
	protocolNumbers = map[corev1.Protocol]string{corev1.ProtocolTCP: "6", corev1.ProtocolUDP: "17", corev1.ProtocolSCTP: "132"}
)

// missingRules compares a Service with its lb-sg group. Without that group OCCM
// is not managing security groups, and nothing is missing.
func missingRules(s share, memberSubnet netip.Prefix, groups []securityGroup) []cleanup.Rule {
	name := securityGroupName(s.service)
	groups = slices.DeleteFunc(slices.Clone(groups), func(g securityGroup) bool { return g.Name != name })
	if len(groups) != 1 || !memberSubnet.IsValid() {
		return nil
	}
	var missing []cleanup.Rule
	need := func(protocol corev1.Protocol, port int32, source netip.Prefix) {
		rule := cleanup.Rule{Group: groups[0].ID, Protocol: protocol, Port: int(port), Source: source}
		present := slices.ContainsFunc(groups[0].Rules, func(r groupRule) bool { return r.admits(rule) })
		if port != 0 && !present && !slices.Contains(missing, rule) && source.Addr().Is6() == memberSubnet.Addr().Is6() {
			missing = append(missing, rule)
		}
	}
	// An amphora is a proxy inside the member subnet; OVN keeps the client's address.
	sources := []netip.Prefix{memberSubnet}
	if s.balancer().Provider == ovnProvider {
		sources = sourceRanges(s.service)
	}
	for _, port := range s.ports {
		for _, source := range sources {
			need(protocolOf(port.ServicePort), port.NodePort, source)
		}
	}
	need(corev1.ProtocolTCP, s.service.Spec.HealthCheckNodePort, memberSubnet)
	return missing
}

// admits reports whether r lets in all that wanted would.
func (r groupRule) admits(wanted cleanup.Rule) bool {
	return r.Direction == "ingress" && r.EtherType == etherType(wanted.Source) && r.RemoteGroup == "" && r.RemoteAddressGroup == "" &&
		(r.Protocol == "" || strings.EqualFold(r.Protocol, string(wanted.Protocol)) || r.Protocol == protocolNumbers[wanted.Protocol]) &&
		(r.PortMax == 0 || r.PortMin <= wanted.Port && wanted.Port <= r.PortMax) &&
		(r.RemotePrefix == "" || covers(parseRange(r.RemotePrefix), wanted.Source))
}

func etherType(source netip.Prefix) string {
	if source.Addr().Is6() {
		return "IPv6"
	}
	return "IPv4"
}

func (b *balancers) AddRule(ctx context.Context, rule cleanup.Rule) error {
	// Neutron reads a missing port, protocol or source as "any".
	if rule.Port < 1 || rule.Port > math.MaxUint16 || protocolNumbers[rule.Protocol] == "" || !rule.Source.IsValid() {
		return fault.Errorf(fault.Permanent, "%s does not name one port, protocol and source", rule)
	}
	neutron, err := b.client.Network(ctx)
	if err != nil {
		return err
	}
	_, err = neutron.Post(ctx, cloud.URL(neutron, "security-group-rules"), map[string]groupRule{"security_group_rule": { //nolint:bodyclose // The SDK closes it.
		GroupID: rule.Group, Description: "Restored by tidyscale",
		Direction: "ingress", EtherType: etherType(rule.Source), Protocol: strings.ToLower(string(rule.Protocol)),
		PortMin: rule.Port, PortMax: rule.Port, RemotePrefix: rule.Source.String(),
	}}, nil, nil)
	if err = cloud.Classify(err); err != nil && fault.Code(err) != "SecurityGroupRuleExists" {
		return fmt.Errorf("adding %s to security group %s: %w", rule, rule.Group, err)
	}
	return nil
}
