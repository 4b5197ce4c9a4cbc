package nodegroups

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Status describes every group, also those that the autoscaler is not offered.
func (p *Provider) Status() []GroupStatus {
	nodes, _ := p.nodes()
	statuses := []GroupStatus{}
	for _, g := range p.all() {
		if s := g.current(); !s.retired || s.record().unfinished() {
			statuses = append(statuses, g.status(s, nodes))
		}
	}
	return statuses
}

func (g *group) status(s state, nodes *machine.Nodes) GroupStatus {
	status := GroupStatus{ID: g.id, Cloud: g.cloud.Name, Min: s.spec.Min, Max: s.spec.Max, Instances: []Instance{}, Work: []Work{}}
	r := s.record()
	if v := g.view(); v != nil {
		r, status.Target, status.Observed, status.Instances = v.record, v.target, v.seen.at, v.instances(nodes)
	}
	if status.Frozen = r.Frozen; errors.Is(s.bookErr, journal.ErrUnreadable) {
		status.Frozen, s.bookErr = s.bookErr.Error(), nil
	}
	if err := errors.Join(s.trouble, s.templateErr, s.bookErr, s.writeErr); err != nil {
		status.Trouble = err.Error()
	}
	if until := r.Brake.until(); time.Now().Before(until) {
		status.BrakedUntil = until
	}
	for _, l := range r.Launches {
		if l.open() || l.Cancelled {
			status.Work = append(status.Work, Work{Kind: "create", Key: l.Key, Step: l.step(r), Since: l.At, LastError: l.Retry.LastError, NextTry: l.Retry.NextTry})
		}
	}
	for _, d := range r.Deletions {
		if d.Settled {
			continue
		}
		work := Work{Kind: "delete", Key: d.Member.Key, Step: d.step(r), Since: d.At, LastError: d.Retry.LastError, NextTry: d.Retry.NextTry}
		if d.Node != nil {
			work.Node = d.Node.Name
		}
		status.Work = append(status.Work, work)
	}
	return status
}

func (l launch) step(r *record) string {
	switch {
	case l.Cancelled:
		return "cancelled; watching for its machine"
	case l.accepted():
		return "waiting for the machine"
	}
	return l.waitsFor(r, "waiting for old routes to go")
}

func (d deletion) step(r *record) string {
	switch {
	case !d.open():
		return string(d.End) + "; handing over to cleanup"
	case d.accepted():
		return "waiting for the machine to go"
	}
	return d.waitsFor(r, "leaving load balancers")
}

func (d delivery) waitsFor(r *record, cleanup string) string {
	switch {
	case d.sent() || d.Retry.Tries > 0:
		return "asking the cloud"
	case r.Resize != nil:
		return "waiting for the resize in flight"
	}
	return cleanup
}

// Resolve shows how a node is identified, or says why it isn't. With an error
// the Resolution still holds what is known of the Node.
func (p *Provider) Resolve(ref NodeRef) (Resolution, error) {
	nodes, _ := p.nodes()
	resolution := Resolution{Node: ref.evidence(nodes)}
	var views []*view
	clouds := map[*view]string{}
	var unread []error
	for _, g := range p.all() {
		if v := g.view(); v != nil {
			views, clouds[v] = append(views, v), g.cloud.Name
		} else {
			unread = append(unread, fmt.Errorf("group %q: %w", g.id, g.current().unobserved()))
		}
	}
	for i, v := range views {
		at, err := v.locate(&resolution.Node)
		if errors.Is(err, machine.ErrNoMatch) {
			continue
		}
		if err == nil {
			err = crossCheck(ref, nodes, v, append(views[:i:i], views[i+1:]...))
		}
		if err != nil {
			return resolution, fmt.Errorf("%w: in group %q, %w", ErrRefused, v.group, err)
		}
		resolution.Clue, resolution.Cloud, resolution.Group = at.clue, clouds[v], v.group
		if at.member != nowhere {
			resolution.Instance = v.instance(at.member, v.seen.tenants(nodes))
		} else {
			resolution.Instance = v.awaitedInstance(v.record.Launches[at.launch])
		}
		return resolution, nil
	}
	if len(unread) > 0 {
		return resolution, fmt.Errorf("no group that could be read has it: %w", errors.Join(unread...))
	}
	return resolution, fmt.Errorf("%w: %s", ErrInvalid, whyNoMatch(resolution.Node))
}

func whyNoMatch(n machine.Node) string {
	switch {
	case !machine.NamesNoMachine(n.ProviderID):
		return fmt.Sprintf("provider ID %s names no member of any group, and nothing else counts against a provider ID", n.ProviderID)
	case n.SystemUUID == "":
		return "it has no provider ID that names a machine, no known SystemUUID, and no member of a group that goes by names has its name"
	}
	return fmt.Sprintf("it has no provider ID that names a machine, and no member of any group has its SystemUUID %s or goes by its name", n.SystemUUID)
}
