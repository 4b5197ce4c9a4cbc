package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/internal/census"
	"github.com/tidyscale/tidyscale/internal/event"
)

// tellPlan raises the Events of a plan that need no change to be made first.
func (g *Guard) tellPlan(s *corev1.Service, p plan) {
	if len(p.report) > 0 {
		g.warn(s, event.BalancerFault, "The load balancer differs from the Service: "+summary(p.report))
	}
	if len(p.restored) > 0 {
		g.tell(s, event.BalancerRepaired, "After the sync that tidyscale asked for, this is no longer so: "+summary(p.restored))
	}
	if len(p.abandon) > 0 {
		command := fmt.Sprintf("kubectl -n %s annotate --overwrite service %s %s=%s", s.Namespace, s.Name, ResyncAnnotation, resume)
		g.warn(s, event.BalancerGivenUp, fmt.Sprintf(
			"After %d repairs that did not last, tidyscale leaves this alone: %s. To have it try again, run `%s`. If this is intended, annotate the Service with %s=off",
			g.cfg.Settings.MaxRepairs, summary(p.abandon), command, census.ModeAnnotation))
	}
}

func (g *Guard) tellFailure(ctx context.Context, s *corev1.Service, records []*record, err error) {
	if ctx.Err() == nil && !errors.Is(err, errOutdated) {
		g.warn(s, event.BalancerFault, fmt.Sprintf("A repair failed, so %s: %v", summary(records), err))
	}
}

func (g *Guard) tell(s *corev1.Service, reason event.Reason, message string) {
	g.cfg.Events(event.Event{Reason: reason, Cloud: g.cfg.Cloud.Name, Message: message, Object: objectOf(s)})
}

func (g *Guard) warn(s *corev1.Service, reason event.Reason, message string) {
	g.cfg.Events(event.Event{Reason: reason, Warning: true, Cloud: g.cfg.Cloud.Name, Message: message, Object: objectOf(s)})
}

func objectOf(s *corev1.Service) event.Object {
	return event.Object{Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: string(s.UID)}
}

// summary spells out the first few faults, so that one Event can tell of many.
func summary(records []*record) string {
	const listed = 3
	var whats []string
	for _, r := range records[:min(len(records), listed)] {
		whats = append(whats, r.what)
	}
	if len(records) > listed {
		whats = append(whats, fmt.Sprintf("and %d more", len(records)-listed))
	}
	return strings.Join(whats, "; ")
}
