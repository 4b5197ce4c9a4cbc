package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tidyscale/tidyscale/cleanup"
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
)

// errOutdated leaves a repair to the next check, which sees the new state.
var errOutdated = errors.New("things have changed since they were read")

func (g *Guard) carryOut(ctx context.Context, r reading, s *corev1.Service, p plan) {
	g.tellPlan(s, p)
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
	g.tell(s, event.BalancerNudged, "Asked the cloud controller manager to sync, because "+summary(records))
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
		failed, firstErr = append(failed, rec), cmp.Or(firstErr, err)
		if fault.Is(err, fault.TryLater) || fault.IsDenied(err) {
			// Nothing was changed, so this attempt doesn't count.
			break
		}
		rec.stage = added
	}
	if len(done) > 0 {
		g.tell(s, event.BalancerRepaired, "The cloud controller manager did not act, so tidyscale repaired this itself: "+summary(done))
	}
	if len(failed) > 0 {
		g.tellFailure(ctx, s, failed, firstErr)
	}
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
