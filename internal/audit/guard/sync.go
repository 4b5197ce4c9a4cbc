package guard

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/event"
)

const (
	// ResyncAnnotation is set to the time on a Service, which makes its CCM sync.
	ResyncAnnotation = "tidyscale.io/resync"
	// resume is the value with which a person clears the counts of repairs. The
	// guard then overwrites it, so it works once.
	resume = "resume"
)

func resumed(s *corev1.Service) bool { return s.Annotations[ResyncAnnotation] == resume }

// syncFor asks the CCM to mend some faults, and sets each attempt's error.
func (g *Guard) syncFor(ctx context.Context, r *reading, s *corev1.Service, attempts []attempt) {
	err := g.requestSync(ctx, r, s)
	for i := range attempts {
		attempts[i].err = err
	}
	if err != nil {
		g.emitFailure(ctx, s, attempts)
		return
	}
	g.emit(s, event.BalancerNudged, "Asked the cloud controller manager to sync, because "+summary(defectsTried(attempts)))
}

// requestSync annotates a Service, unless it has changed since it was read or
// the sync would do harm.
func (g *Guard) requestSync(ctx context.Context, r *reading, s *corev1.Service) error {
	live, err := g.reread(ctx, s)
	if err != nil {
		return err
	}
	err = g.writes.beginSync(s.UID, func() error {
		nodes, err := g.cfg.Cluster.Nodes()
		if err != nil {
			return fmt.Errorf("reading Nodes: %w", err)
		}
		return g.syncHazard(r, nodes)
	})
	if err != nil {
		return err
	}
	defer g.writes.endSync()
	if err := g.cfg.Cluster.Annotate(ctx, live, ResyncAnnotation, time.Now().UTC().Format(time.RFC3339Nano)); err != nil {
		return fmt.Errorf("annotating the Service, which needs the right to patch it: %w", err)
	}
	return nil
}

// reread returns the live Service if it still asks for exactly what was read.
func (g *Guard) reread(ctx context.Context, s *corev1.Service) (*corev1.Service, error) {
	live, err := g.cfg.Cluster.Service(ctx, s.Namespace, s.Name)
	if err != nil {
		return nil, fault.Errorf(fault.TryLater, "reading the Service again: %w", err)
	}
	if live == nil || live.DeletionTimestamp != nil || !sameRequest(s, live) {
		return nil, errOutdated
	}
	return live, nil
}

// sameRequest reports whether two versions of a Service ask for the same load
// balancer, and have been given the same.
func sameRequest(a, b *corev1.Service) bool {
	return a.UID == b.UID &&
		maps.Equal(userAnnotations(a), userAnnotations(b)) &&
		equality.Semantic.DeepEqual(a.Spec, b.Spec) &&
		equality.Semantic.DeepEqual(a.Status.LoadBalancer, b.Status.LoadBalancer)
}

func userAnnotations(s *corev1.Service) map[string]string {
	annotations := maps.Clone(s.Annotations)
	delete(annotations, ResyncAnnotation)
	return annotations
}
