package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/census"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/fault"
)

const (
	// ResyncAnnotation is set to the time on a Service, which makes its cloud
	// controller manager sync.
	ResyncAnnotation = "tidyscale.io/resync"
	// resume is the value with which a person clears the counts of repairs. The
	// next repair overwrites it, so it works once.
	resume = "resume"

	// maxAge is how old a reading may be when an addition rests on it.
	maxAge = 2 * time.Minute
	// listed is how many faults an Event spells out.
	listed = 3
)

// errOutdated leaves a repair to the next check, which sees the new state.
var errOutdated = errors.New("things have changed since they were read")

func (g *Guard) carryOut(ctx context.Context, r reading, b cleanup.Balancer, p plan) {
	s := b.Service
	g.tell(s, event.BalancerFault, true, p.report, "The load balancer differs from the Service: %s")
	g.tell(s, event.BalancerRepaired, false, p.restored, "After the sync that tidyscale asked for, this is no longer so: %s")
	g.tell(s, event.BalancerGivenUp, true, p.abandon,
		"After %[2]d repairs that did not last, tidyscale leaves this alone: %[1]s. To have it try again, run `kubectl -n %[3]s annotate --overwrite service %[4]s %[5]s=%[6]s`. If this is intended, annotate the Service with %[7]s=off",
		g.cfg.Settings.MaxRepairs, s.Namespace, s.Name, ResyncAnnotation, resume, census.ModeAnnotation)
	// Adding comes first, because a nudge sets the controller to work on the
	// same load balancer.
	g.add(ctx, r, s, p.add)
	g.nudge(ctx, r, s, p.nudge)
}

func (g *Guard) nudge(ctx context.Context, r reading, s *corev1.Service, records []*record) {
	if len(records) == 0 {
		return
	}
	live, err := g.reread(ctx, r, s)
	if err != nil {
		g.tellFailure(ctx, s, records, err)
		return
	}
	if err := g.cfg.Cluster.Annotate(ctx, live, ResyncAnnotation, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		g.tellFailure(ctx, s, records, fmt.Errorf("annotating the Service, which needs the right to patch it: %w", err))
		return
	}
	for _, rec := range records {
		rec.noteNudge(time.Now())
	}
	g.tell(s, event.BalancerNudged, false, records, "Asked the cloud controller manager to sync, because %s")
}

func (g *Guard) add(ctx context.Context, r reading, s *corev1.Service, records []*record) {
	var (
		done, failed []*record
		firstErr     error
	)
	for _, rec := range records {
		if _, err := g.reread(ctx, r, s); err != nil {
			g.tellFailure(ctx, s, []*record{rec}, err)
			break
		}
		// Only an addition needs a fresh reading: the controller makes its own.
		if time.Since(r.began) > maxAge {
			break
		}
		rec.tried = time.Now()
		err := g.addOne(ctx, rec.defect)
		if errors.Is(err, errOutdated) {
			continue
		}
		if err == nil {
			rec.stage, done = added, append(done, rec)
			continue
		}
		if failed = append(failed, rec); firstErr == nil {
			firstErr = err
		}
		if fault.Is(err, fault.TryLater) || fault.IsDenied(err) {
			// Nothing was changed, so this attempt doesn't count.
			break
		}
		rec.stage = added
	}
	g.tell(s, event.BalancerRepaired, false, done, "The cloud controller manager did not act, so tidyscale repaired this itself: %s")
	g.tellFailure(ctx, s, failed, firstErr)
}

func (g *Guard) addOne(ctx context.Context, d defect) error {
	if d.rule != nil {
		firewall, ok := g.cfg.Cloud.Balancers.(cleanup.Firewall)
		if !ok {
			return fault.Errorf(fault.Permanent, "rules can't be added in %s", g.cfg.Cloud.Name)
		}
		return firewall.AddRule(ctx, *d.rule)
	}
	// A Node stays Ready, and its machine listed, for a while after the machine has gone.
	gone, err := g.cfg.Cloud.Machines.Gone(ctx, d.host.Machine.ID)
	if err != nil {
		return fault.Errorf(fault.TryLater, "looking for machine %s: %w", d.host.Machine, err)
	}
	nodes, err := g.cfg.Cluster.Nodes()
	if err != nil {
		return fault.Errorf(fault.TryLater, "reading Nodes: %w", err)
	}
	was, is := d.host.Node, nodes.Named(d.host.Node.Name)
	departing := g.cfg.Departing != nil && g.cfg.Departing(d.host.Machine.ID)
	if gone || departing || is == nil || is.UID != was.UID || is.Labels != was.Labels || !eligible(is) {
		return errOutdated
	}
	return g.cfg.Cloud.Balancers.AddBackend(ctx, *d.backend)
}

// reread returns the live Service if it still asks for exactly what was read.
func (g *Guard) reread(ctx context.Context, r reading, s *corev1.Service) (*corev1.Service, error) {
	live, err := g.cfg.Cluster.Service(ctx, s.Namespace, s.Name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the Service again: %w", err)
	case r.took > maxAge:
		return nil, fmt.Errorf("a check's reads take over %s, which is too slow to act on", maxAge)
	case live == nil, live.UID != s.UID, live.DeletionTimestamp != nil,
		!maps.Equal(live.Annotations, s.Annotations),
		!equality.Semantic.DeepEqual(live.Spec, s.Spec),
		!equality.Semantic.DeepEqual(live.Status.LoadBalancer, s.Status.LoadBalancer):
		return nil, errOutdated
	}
	return live, nil
}

func (g *Guard) tellFailure(ctx context.Context, s *corev1.Service, records []*record, err error) {
	if ctx.Err() == nil && !errors.Is(err, errOutdated) {
		g.tell(s, event.BalancerFault, true, records, "A repair failed, so %s: %v", err)
	}
}

// tell raises one Event for all of records, whose summary is the first operand of format.
func (g *Guard) tell(s *corev1.Service, reason event.Reason, warning bool, records []*record, format string, more ...any) {
	if len(records) == 0 {
		return
	}
	var whats []string
	for _, r := range records[:min(len(records), listed)] {
		whats = append(whats, r.what)
	}
	if len(records) > listed {
		whats = append(whats, fmt.Sprintf("and %d more", len(records)-listed))
	}
	g.cfg.Events(event.Event{
		Reason: reason, Warning: warning, Cloud: g.cfg.Cloud.Name,
		Message: fmt.Sprintf(format, append([]any{strings.Join(whats, "; ")}, more...)...),
		Object:  event.Object{Kind: "Service", Namespace: s.Namespace, Name: s.Name, UID: string(s.UID)},
	})
}
