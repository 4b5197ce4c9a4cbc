package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/liveness"
	"github.com/tidyscale/tidyscale/internal/event"
)

// emitPlan raises the Events of a plan that need no change to be made first.
func (g *Guard) emitPlan(s subject, p plan) {
	if len(p.report) > 0 {
		g.emitFaults(s, p.report)
	}
	if len(p.restored) > 0 {
		g.emit(s.Service, event.BalancerRepaired, "After the sync that tidyscale asked for, this is no longer so: "+summary(defectsOf(p.restored)))
	}
	if len(p.abandon) > 0 {
		g.warn(s.Service, event.BalancerGivenUp, fmt.Sprintf(
			"After %d repairs that did not last, tidyscale leaves this alone: %s. To have it try again, run `%s`. If this is intended, annotate the Service with %s=off",
			g.cfg.Settings.MaxRepairs, summary(defectsOf(p.abandon)), annotateCommand(s.Service, ResyncAnnotation+"="+resume), liveness.ModeAnnotation))
	}
}

// emitFaults raises one Warning for the faults that have just been confirmed.
// It holds their time, so that a second outage isn't dropped as a repeat.
func (g *Guard) emitFaults(s subject, records []*record) {
	defects := defectsOf(records)
	state := "The load balancer has differed from the Service"
	// The defects that block traffic come first.
	switch kind := defects[0].kind; {
	case kind.BlocksTraffic() && hasAddress(s.Service):
		g.outages[kind]++
		state = "Traffic is blocked"
	case kind == NotFound:
		state = "The load balancer has not been guarded"
	}
	message := fmt.Sprintf("%s since %s: %s", state, records[0].since.UTC().Format(time.RFC3339), summary(defects))
	if advice := g.advice(s, defects); advice != "" {
		message += ". " + advice
	}
	g.warn(s.Service, event.BalancerFault, message)
}

func (g *Guard) advice(s subject, defects []defect) string {
	mendable := slices.ContainsFunc(defects, func(d defect) bool { return !d.beyondSync })
	switch {
	case defects[0].kind == NotFound && s.Problem == "":
		return fmt.Sprintf("If something other than this cloud serves the Service, run `%s`", annotateCommand(s.Service, liveness.ModeAnnotation+"=off"))
	case !mendable:
		return ""
	case g.cfg.Settings.Mode != cleanup.Enforce:
		return "To have tidyscale repair this, add `" + EnforceLine + "` to its configuration"
	case s.allowed != cleanup.Enforce:
		return fmt.Sprintf("To have tidyscale repair this, remove the annotation %s from this Service and from any that shares its pools", liveness.ModeAnnotation)
	}
	return ""
}

// EnforceLine is the line of the configuration that turns repairs on.
const EnforceLine = "guard: {mode: enforce}"

func annotateCommand(s *corev1.Service, annotation string) string {
	return fmt.Sprintf("kubectl -n %s annotate --overwrite service %s %s", s.Namespace, s.Name, annotation)
}

func (g *Guard) emitAdditions(ctx context.Context, s *corev1.Service, attempts []attempt) {
	done := slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return a.err != nil })
	if len(done) > 0 {
		g.emit(s, event.BalancerRepaired, "The cloud controller manager did not act, so tidyscale repaired this itself: "+summary(defectsTried(done)))
	}
	g.emitFailure(ctx, s, attempts)
}

func (g *Guard) emitFailure(ctx context.Context, s *corev1.Service, attempts []attempt) {
	failed := slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return a.err == nil || errors.Is(a.err, errOutdated) })
	if len(failed) > 0 && ctx.Err() == nil {
		g.warn(s, event.BalancerFault, fmt.Sprintf("A repair failed, so %s: %v", summary(defectsTried(failed)), failed[0].err))
	}
}

func (g *Guard) emit(s *corev1.Service, reason event.Reason, message string) {
	g.cfg.Events(event.Event{Reason: reason, Cloud: g.cfg.Cloud.Name, Message: message, Object: objectOf(s)})
}

func (g *Guard) warn(s *corev1.Service, reason event.Reason, message string) {
	g.cfg.Events(event.Event{Reason: reason, Warning: true, Cloud: g.cfg.Cloud.Name, Message: message, Object: objectOf(s)})
}

func objectOf(s *corev1.Service) event.Object {
	return event.Object{Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: string(s.UID)}
}

func defectsOf(records []*record) []defect {
	defects := make([]defect, len(records))
	for i, r := range records {
		defects[i] = r.defect
	}
	return defects
}

func defectsTried(attempts []attempt) []defect {
	defects := make([]defect, len(attempts))
	for i, a := range attempts {
		defects[i] = a.defect
	}
	return defects
}

// summary spells out the first few faults, so that one Event can tell of many.
func summary(defects []defect) string {
	const listed = 3
	var whats []string
	for _, d := range defects[:min(len(defects), listed)] {
		whats = append(whats, d.what)
	}
	if len(defects) > listed {
		whats = append(whats, fmt.Sprintf("and %d more", len(defects)-listed))
	}
	return strings.Join(whats, "; ")
}
