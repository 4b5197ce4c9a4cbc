package nodegroups

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
	"github.com/tidyscale/tidyscale/internal/retry"
)

// turn is one edit of a group's record. Its methods decide and do nothing: they
// make no request, and what there is to tell is collected in events.
type turn struct {
	*record
	spec   Spec
	naming machine.Naming
	// named is set for a Namer's group.
	named bool
	now   time.Time
	seen  *sighting
	// nodes is nil without Kubernetes, and nodesErr says why it may be stale.
	nodes    *machine.Nodes
	nodesErr error
	spell

	events []event.Event
}

// spell is what a group's loop remembers of its earlier sightings. Time limits
// count only the time in which the cloud could have been seen to act.
type spell struct {
	// reachable is since when the cloud, Kubernetes and the journal have all
	// answered, and calm since when the group has been seen not to be Busy.
	reachable, calm time.Time
}

func (t *turn) view() *view { return newView(t.spec.ID, t.naming, t.record, t.seen) }

func (t *turn) tenants() *tenancy { return t.seen.tenants(t.nodes) }

func (t *turn) tell(reason event.Reason, node *machine.Node, format string, args ...any) {
	t.events = append(t.events, event.Event{Reason: reason, Object: object(node), Message: fmt.Sprintf(format, args...)})
}

func object(node *machine.Node) event.Object {
	if node == nil {
		return event.Object{}
	}
	return event.Object{Kind: "Node", Name: node.Name, UID: node.UID}
}

func (t *turn) warn(reason event.Reason, node *machine.Node, format string, args ...any) {
	t.tell(reason, node, format, args...)
	t.events[len(t.events)-1].Warning = true
}

func newFailure(code, message string, outOfResources bool) *Failure {
	return &Failure{Code: cmp.Or(code, "CreateFailed"), Message: retry.Brief(message), OutOfResources: outOfResources}
}

func (t *turn) failLaunch(l *launch, failure *Failure) {
	l.Failure, l.Ended = failure, t.now
	t.warn(event.ScaleUpFailed, nil, "A new machine failed (%s): %s", failure.Code, failure.Message)
}

// callOff ends a deletion whose machine stays.
func (t *turn) callOff(d *deletion, end ending, why string) {
	d.End, d.Ended, d.Retry = end, t.now, retry.State{LastError: retry.Brief(why)}
}

// label names a member for an operator.
func (m Member) label() string {
	switch {
	case m.ID == "":
		return "Member " + m.Key
	case m.Name == m.Key:
		return "Machine " + m.String()
	}
	return fmt.Sprintf("Machine %s, member %s,", m.Machine, m.Key)
}
