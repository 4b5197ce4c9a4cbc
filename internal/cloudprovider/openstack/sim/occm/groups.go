package occm

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/machine"
)

type rule struct {
	Group     string `json:"security_group_id"`
	Direction string `json:"direction"`
	EtherType string `json:"ethertype"`
	Protocol  string `json:"protocol"`
	PortMin   int32  `json:"port_range_min"`
	PortMax   int32  `json:"port_range_max"`
	Source    string `json:"remote_ip_prefix"`
}

type storedRule struct {
	ID string
	rule
}

// syncGroup makes the lb-sg group have exactly the wanted rules, and attaches it.
func (b balancers) syncGroup(service *corev1.Service, nodes []*machine.Node, sources []string) error {
	group, err := b.ensureGroup(fmt.Sprintf("lb-sg-%s-%s-%s", service.UID, service.Namespace, service.Name))
	if err != nil {
		return err
	}
	wanted, err := b.wantedRules(group, service, sources)
	if err != nil {
		return err
	}
	if err := b.syncRules(group, wanted); err != nil {
		return err
	}
	return b.attach(group, nodes)
}

func (b balancers) ensureGroup(name string) (id string, err error) {
	groups, err := list[reference](b.neutron, url.Values{"name": {name}}, "security-groups")
	if err != nil {
		return "", err
	}
	if len(groups) > 0 {
		return groups[0].ID, nil
	}
	return create(b.neutron, "security-groups", "security_group", object{"name": name})
}

func (b balancers) wantedRules(group string, service *corev1.Service, sources []string) (wanted []rule, err error) {
	subnets, err := list[struct{ CIDR string }](b.neutron, url.Values{"id": {b.SubnetID}}, "subnets")
	if err != nil {
		return nil, err
	}
	admit := func(protocol corev1.Protocol, port int32, source string) {
		if port != 0 {
			wanted = append(wanted, rule{group, "ingress", "IPv4", strings.ToLower(string(protocol)), port, port, source})
		}
	}
	admit(corev1.ProtocolTCP, service.Spec.HealthCheckNodePort, subnets[0].CIDR)
	if b.Provider != "ovn" {
		sources = []string{subnets[0].CIDR}
	}
	for _, port := range service.Spec.Ports {
		for _, source := range sources {
			admit(port.Protocol, port.NodePort, source)
		}
	}
	return wanted, nil
}

func (b balancers) syncRules(group string, wanted []rule) error {
	present, err := list[storedRule](b.neutron, url.Values{"security_group_id": {group}}, "security-group-rules")
	if err != nil {
		return err
	}
	for _, r := range wanted {
		if slices.ContainsFunc(present, func(stored storedRule) bool { return stored.rule == r }) {
			continue
		}
		if _, err := create(b.neutron, "security-group-rules", "security_group_rule", r); err != nil && fault.Code(err) != "SecurityGroupRuleExists" {
			return err
		}
	}
	for _, stored := range present {
		if slices.Contains(wanted, stored.rule) {
			continue
		}
		if err := send(b.neutron, http.MethodDelete, "security-group-rules/"+stored.ID, nil, nil); err != nil && !fault.Is(err, fault.NotFound) {
			return err
		}
	}
	return nil
}

func (b balancers) attach(group string, nodes []*machine.Node) error {
	for _, node := range nodes {
		if node.ProviderID == "" {
			return fmt.Errorf("%s has no provider ID", node.Name)
		}
		if len(node.InternalIPs) == 0 {
			continue
		}
		p, err := b.portAt(node.InternalIPs[0])
		if err != nil {
			return err
		}
		if p == nil || !p.Secured || slices.Contains(p.Groups, group) {
			continue
		}
		if err := send(b.neutron, http.MethodPut, "ports/"+p.ID, object{"port": object{"security_groups": append(p.Groups, group)}}, nil); err != nil {
			return err
		}
	}
	return nil
}
