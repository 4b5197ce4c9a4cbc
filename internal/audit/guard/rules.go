package guard

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// ruleReader is a [cleanup.Firewall] that can look for rules far more cheaply
// than a whole check does.
type ruleReader interface {
	MissingRules(ctx context.Context, rules []cleanup.Rule) ([]cleanup.Rule, error)
}

// rulePoll is the time between two looks at the rules while the guard enforces.
const rulePoll = 5 * time.Second

// pollRules asks for a check when a rule goes. A rule that a person or a script
// deletes blocks all traffic, and nothing in Kubernetes tells of it.
func (g *Guard) pollRules(ctx context.Context) {
	firewall, ok := g.cfg.Cloud.Balancers.(ruleReader)
	if !ok {
		return
	}
	every := g.cfg.Settings.AlertInterval
	if g.cfg.Settings.Mode == cleanup.Enforce {
		every = min(every, rulePoll)
	}
	for pause := every; retry.Wait(ctx, pause, nil); {
		rules := g.latest.Load().rules()
		// While checks fail they have their own pace, and the rules are out of date.
		if len(rules) == 0 || g.Status().Error != "" {
			continue
		}
		began := time.Now()
		missing, err := firewall.MissingRules(ctx, rules)
		switch {
		case err != nil:
			// A check meets the same error, and reports it if it lasts.
			pause = min(2*pause, g.cfg.Settings.AlertInterval)
		case len(missing) > 0:
			g.schedule.checkAt(time.Now())
			pause = every
		default:
			// A slow Neutron is asked less often.
			pause = max(every, 4*time.Since(began))
		}
	}
}

// asksFor is a second opinion on the adapter, since a wrong rule opens a
// firewall. The port must be the Service's, and the source one of its ranges
// or, for a load balancer that proxies, a subnet of the Nodes.
func asksFor(s *corev1.Service, rule cleanup.Rule, hosts []cleanup.Host) bool {
	nodeSubnet := rule.Source.Bits() > 0 && slices.ContainsFunc(hosts, func(h cleanup.Host) bool {
		return slices.ContainsFunc(h.Machine.Addresses, func(a machine.Address) bool { return rule.Source.Contains(a.IP) })
	})
	if rule.Port == 0 {
		return false
	}
	if rule.Port == int(s.Spec.HealthCheckNodePort) && rule.Protocol == corev1.ProtocolTCP {
		return nodeSubnet
	}
	return (nodeSubnet || admits(s, rule.Source)) && slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool {
		return int(p.NodePort) == rule.Port && cmp.Or(p.Protocol, corev1.ProtocolTCP) == rule.Protocol
	})
}

// admits reports whether a Service's source ranges hold all of source.
func admits(s *corev1.Service, source netip.Prefix) bool {
	ranges := s.Spec.LoadBalancerSourceRanges
	if len(ranges) == 0 {
		annotation := strings.TrimSpace(s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey])
		if annotation == "" {
			return source.IsValid()
		}
		ranges = strings.Split(annotation, ",")
	}
	return slices.ContainsFunc(ranges, func(text string) bool {
		allowed, err := netip.ParsePrefix(strings.TrimSpace(text))
		return err == nil && allowed.Bits() <= source.Bits() && allowed.Contains(source.Addr())
	})
}
