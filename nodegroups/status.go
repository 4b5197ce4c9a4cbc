package nodegroups

import (
	"errors"
	"time"

	"github.com/tidyscale/tidyscale/internal/journal"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// GroupStatus is everything that an operator may want to know about a group.
type GroupStatus struct {
	ID     string `json:"id"`
	Cloud  string `json:"cloud"`
	Min    int    `json:"min"`
	Max    int    `json:"max"`
	Target int    `json:"target"`
	// Observed is when the cloud was last read successfully.
	Observed time.Time `json:"observed,omitzero"`
	// Trouble is why the last read failed.
	Trouble string `json:"trouble,omitempty"`
	// Frozen is why the group refuses all changes.
	Frozen string `json:"frozen,omitempty"`
	// BrakedUntil is when the group takes scale-ups again.
	BrakedUntil time.Time  `json:"brakedUntil,omitzero"`
	Instances   []Instance `json:"instances"`
	Work        []Work     `json:"work"`
}

// Work is an unfinished creation or deletion.
type Work struct {
	Kind WorkKind `json:"kind"`
	// Key is what [Provider.Drop] takes.
	Key  string `json:"key"`
	Node string `json:"node,omitempty"`
	// Step says what the work is waiting for.
	Step      string    `json:"step"`
	Since     time.Time `json:"since"`
	LastError string    `json:"lastError,omitempty"`
	NextTry   time.Time `json:"nextTry,omitzero"`
}

// WorkKind says whether a machine is to come or to go.
type WorkKind string

// The kinds of work.
const (
	Creation WorkKind = "create"
	Deletion WorkKind = "delete"
)

// Status describes every group, also those that the autoscaler is not offered.
func (p *Provider) Status() []GroupStatus {
	nodes, _ := p.nodes()
	statuses := []GroupStatus{}
	for _, g := range p.all() {
		if s := g.current(); !s.dormant() {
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
			status.Work = append(status.Work, Work{Kind: Creation, Key: l.Key, Step: l.step(r), Since: l.At, LastError: l.Retry.LastError, NextTry: l.Retry.NextTry})
		}
	}
	for _, d := range r.Deletions {
		if d.Settled {
			continue
		}
		work := Work{Kind: Deletion, Key: d.Member.Key, Step: d.step(r), Since: d.At, LastError: d.Retry.LastError, NextTry: d.Retry.NextTry}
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
