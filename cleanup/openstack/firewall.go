package openstack

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	openstackclient "github.com/tidyscale/tidyscale/internal/cloudprovider/openstack/client"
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

// readGroups returns the Services' lb-sg groups by name.
func (b *balancers) readGroups(ctx context.Context, shares []share) (map[string][]securityGroup, error) {
	var names []string
	for _, s := range shares {
		names = append(names, securityGroupName(s.service))
	}
	groups, err := listWhere[securityGroup](ctx, b.client, "security-groups", "name", names, groupFields)
	byName := map[string][]securityGroup{}
	for _, group := range groups {
		byName[group.Name] = append(byName[group.Name], group)
	}
	return byName, err
}

// rules returns what OCCM puts in a Service's lb-sg group.
func (s share) rules(group string, memberSubnet netip.Prefix) (rules []cleanup.Rule) {
	need := func(protocol corev1.Protocol, port int32, source netip.Prefix) {
		rule := cleanup.Rule{Group: group, Protocol: protocol, Port: int(port), Source: source}
		sameFamily := source.Addr().Is6() == memberSubnet.Addr().Is6()
		if port != 0 && sameFamily && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	// An amphora is a proxy inside the member subnet; OVN keeps the client's address.
	sources := []netip.Prefix{memberSubnet}
	if s.balancer.Provider == ovnProvider {
		sources, _ = sourceRanges(s.service) // An unreadable one is the share's problem.
	}
	for _, port := range s.ports {
		for _, source := range sources {
			need(protocolOf(port.ServicePort), port.NodePort, source)
		}
	}
	need(corev1.ProtocolTCP, s.service.Spec.HealthCheckNodePort, memberSubnet)
	return rules
}

// MissingRules returns those of the rules that are not in place, from one list.
func (b *balancers) MissingRules(ctx context.Context, rules []cleanup.Rule) ([]cleanup.Rule, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	neutron, err := b.client.Network(ctx)
	if err != nil {
		return nil, err
	}
	var groups []string
	for _, rule := range rules {
		groups = append(groups, rule.Group)
	}
	query := url.Values{"direction": {"ingress"}}
	// With more groups than fit in a URL, listing all rules is the fewest requests.
	groups = distinct(groups)
	if len(groups) <= valuesPerRequest {
		query["security_group_id"] = groups
	}
	present, err := openstackclient.List[groupRule](ctx, neutron, query, "security-group-rules")
	if err != nil {
		return nil, fmt.Errorf("listing security group rules: %w", err)
	}
	return lacking(rules, present), nil
}

func lacking(wanted []cleanup.Rule, present []groupRule) (missing []cleanup.Rule) {
	byGroup := map[string][]groupRule{}
	for _, r := range present {
		byGroup[r.GroupID] = append(byGroup[r.GroupID], r)
	}
	for _, rule := range wanted {
		if !slices.ContainsFunc(byGroup[rule.Group], func(r groupRule) bool { return r.admits(rule) }) {
			missing = append(missing, rule)
		}
	}
	return missing
}

// admits reports whether r lets in all that wanted would.
func (r groupRule) admits(wanted cleanup.Rule) bool {
	inbound := r.Direction == "ingress" && r.EtherType == etherType(wanted.Source)
	fromGroup := r.RemoteGroup != "" || r.RemoteAddressGroup != ""
	source := r.RemotePrefix == "" || covers(parseRange(r.RemotePrefix), wanted.Source)
	protocol := r.Protocol == "" || strings.EqualFold(r.Protocol, string(wanted.Protocol)) || r.Protocol == protocolNumbers[wanted.Protocol]
	inRange := r.PortMin <= wanted.Port && wanted.Port <= r.PortMax
	port := r.PortMax == 0 || inRange
	return inbound && !fromGroup && source && protocol && port
}

func etherType(source netip.Prefix) string {
	if source.Addr().Is6() {
		return "IPv6"
	}
	return "IPv4"
}

func (b *balancers) AddRule(ctx context.Context, rule cleanup.Rule) error {
	// Neutron reads a missing port, protocol or source as "any".
	hasPort := rule.Port >= 1 && rule.Port <= math.MaxUint16
	if !hasPort || protocolNumbers[rule.Protocol] == "" || !rule.Source.IsValid() {
		return fault.Errorf(fault.Permanent, "%s does not name one port, protocol and source", rule)
	}
	neutron, err := b.client.Network(ctx)
	if err != nil {
		return err
	}
	_, err = neutron.Post(ctx, openstackclient.URL(neutron, "security-group-rules"), map[string]groupRule{"security_group_rule": { //nolint:bodyclose // The SDK closes it.
		GroupID: rule.Group, Description: "Restored by tidyscale",
		Direction: "ingress", EtherType: etherType(rule.Source), Protocol: strings.ToLower(string(rule.Protocol)),
		PortMin: rule.Port, PortMax: rule.Port, RemotePrefix: rule.Source.String(),
	}}, nil, nil)
	err = openstackclient.Classify(err)
	if err != nil && fault.Code(err) != "SecurityGroupRuleExists" {
		return fmt.Errorf("adding %s to security group %s: %w", rule, rule.Group, err)
	}
	return nil
}
