package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/precondition"
)

// maxAge is how old a reading may be when an addition rests on it.
const maxAge = 2 * time.Minute

// errOutdated leaves a repair to the next check, which sees the new state.
var errOutdated = errors.New("things have changed since they were read")

// portOpener is a [cleanup.Firewall] whose rules apply only to the ports that
// have their security group.
type portOpener interface {
	OpenPort(ctx context.Context, port cleanup.ClosedPort) error
}

// addAll adds what is missing for one Service, and sets each attempt's error.
func (g *Guard) addAll(ctx context.Context, r *reading, s *corev1.Service, attempts []attempt) {
	for i := range attempts {
		err := g.add(ctx, r, s, attempts[i].defect)
		if errors.Is(err, precondition.ErrWithdrawn) {
			err = errOutdated
		}
		attempts[i].err = err
		if turnedAway(err) {
			for j := i; j < len(attempts); j++ {
				attempts[j].err = err
			}
			break
		}
	}
	g.emitAdditions(ctx, s, attempts)
}

func (g *Guard) add(ctx context.Context, r *reading, s *corev1.Service, d defect) error {
	if r.took > maxAge {
		return fault.Errorf(fault.TryLater, "a check's reads take over %s, which is too slow to act on", maxAge)
	}
	if d.rule != nil {
		return g.write(ctx, r, s, d, func(ctx context.Context) error { return g.addRule(ctx, *d.rule) })
	}
	defer g.writes.beginAdding(d.host.Machine.ID)()
	// A Node stays Ready, and its machine listed, for a while after the machine has gone.
	gone, err := g.cfg.Cloud.Machines.Gone(ctx, d.host.Machine.ID)
	if err != nil {
		return fault.Errorf(fault.TryLater, "looking for machine %s: %w", d.host.Machine, err)
	}
	if gone {
		return errOutdated
	}
	// The ports come first: a backend behind a closed port drops its share of requests.
	for _, port := range d.ports {
		if err := g.write(ctx, r, s, d, func(ctx context.Context) error { return g.openPort(ctx, port) }); err != nil {
			return err
		}
	}
	if d.backend == nil {
		return nil
	}
	return g.write(ctx, r, s, d, func(ctx context.Context) error { return g.addBackend(ctx, *d.backend) })
}

// addBackend sends one request for Services that share a pool. Linode would
// take the same backend twice.
func (g *Guard) addBackend(ctx context.Context, backend cleanup.Backend) error {
	_, err, _ := g.additions.Do(backend.Key(), func() (any, error) { return nil, g.cfg.Cloud.Balancers.AddBackend(ctx, backend) })
	return err
}

// write makes a change if it is still wanted. That is asked now, and again as
// the request leaves, since it may wait for a rate limit or a busy load balancer.
func (g *Guard) write(ctx context.Context, r *reading, s *corev1.Service, d defect, change func(context.Context) error) error {
	if err := g.stillWanted(ctx, r, s, d); err != nil {
		return err
	}
	return change(precondition.Unless(ctx, func() (bool, error) {
		err := g.stillWanted(ctx, r, s, d)
		return errors.Is(err, errOutdated), err
	}))
}

// stillWanted returns errOutdated if the Service or the Node is not as it was read.
func (g *Guard) stillWanted(ctx context.Context, r *reading, s *corev1.Service, d defect) error {
	if time.Since(r.began) > maxAge {
		return errOutdated
	}
	if _, err := g.reread(ctx, s); err != nil {
		return err
	}
	if d.rule != nil {
		return nil
	}
	if !g.cfg.DeparturesKnown() {
		return errDeparturesUnknown
	}
	nodes, err := g.cfg.Cluster.Nodes()
	if err != nil {
		return fault.Errorf(fault.TryLater, "reading Nodes: %w", err)
	}
	was, is := d.host.Node, nodes.Named(d.host.Node.Name)
	unchanged := is != nil && sameBackend(was, is) && is.Labels == was.Labels
	if !unchanged || !wanted(is) || g.cfg.Departing(d.host.Machine.ID) {
		return errOutdated
	}
	return nil
}

func (g *Guard) addRule(ctx context.Context, rule cleanup.Rule) error {
	firewall, ok := g.cfg.Cloud.Balancers.(cleanup.Firewall)
	if !ok {
		return fault.Errorf(fault.Permanent, "rules can't be added in %s", g.cfg.Cloud.Name)
	}
	return firewall.AddRule(ctx, rule)
}

func (g *Guard) openPort(ctx context.Context, port cleanup.ClosedPort) error {
	firewall, ok := g.cfg.Cloud.Balancers.(portOpener)
	if !ok {
		return fault.Errorf(fault.Permanent, "ports can't be opened in %s", g.cfg.Cloud.Name)
	}
	if err := firewall.OpenPort(ctx, port); err != nil {
		return fmt.Errorf("no backend is added behind a closed port: %w", err)
	}
	return nil
}
