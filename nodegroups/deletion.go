package nodegroups

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// deletion is one member that was asked to go.
type deletion struct {
	Member Member        `json:"member"`
	Node   *machine.Node `json:"node,omitempty"`
	At     time.Time     `json:"at"`
	// Drained is set if the Node had the autoscaler's taint. The deletion is withdrawn
	// if that is lifted. Unjoined is set if no Node was named. The deletion is withdrawn
	// if a Node appears on the machine.
	Drained  bool `json:"drained,omitempty"`
	Unjoined bool `json:"unjoined,omitempty"`
	delivery
	End   ending    `json:"end,omitempty"`
	Ended time.Time `json:"ended,omitzero"`
	// Announced is set once the operator and Kubernetes know of the end, and
	// Settled once cleanup does too.
	Announced bool `json:"announced,omitempty"`
	Settled   bool `json:"settled,omitempty"`
}

// ending is how a deletion ended.
type ending string

const (
	// gone means that the cloud has confirmed it.
	gone ending = "gone"
	// failed means that the cloud would not do it.
	failed ending = "failed"
	// withdrawn means that it was no longer safe to ask.
	withdrawn ending = "withdrawn"
)

// deletionPhase is how far a deletion has come. The phases are in order.
type deletionPhase string

const (
	// deletionPending has not reached the cloud. Every wait before a deletion
	// happens here.
	deletionPending deletionPhase = "pending"
	// deletionSent has had no clear reply, so the cloud may or may not act.
	deletionSent deletionPhase = "sent"
	// deletionAccepted waits for the machine to go.
	deletionAccepted deletionPhase = "accepted"
	// deletionEnded has its End, which cleanup has yet to be told.
	deletionEnded deletionPhase = "ended"
	// deletionDone is a tombstone, kept so that a repeated call succeeds.
	deletionDone deletionPhase = "done"
)

func (d deletion) phase() deletionPhase {
	switch {
	case d.Settled:
		return deletionDone
	case d.End != "":
		return deletionEnded
	case d.accepted():
		return deletionAccepted
	case d.sent():
		return deletionSent
	}
	return deletionPending
}

// open reports whether it is still unknown if the machine goes or stays.
func (d deletion) open() bool { return d.phase() != deletionEnded && d.phase() != deletionDone }

// unfinished reports whether anything is left to do.
func (d deletion) unfinished() bool { return d.phase() != deletionDone }

// inFlight reports whether the cloud may be acting on it.
func (d deletion) inFlight() bool { return d.phase() == deletionSent || d.phase() == deletionAccepted }

// calledOff reports whether it has ended and the machine stays.
func (d deletion) calledOff() bool { return d.End == failed || d.End == withdrawn }

// is reports whether this is the deletion of that very machine. A key alone can
// pass to another.
func (d deletion) is(m Member) bool { return d.Member.Key == m.Key && d.Member.ID == m.ID }

// markForDeletion records a member's deletion, in place of one that was called off. It
// starts as Unjoined, so that it spares a Node that no caller has named.
func (t *txn) markForDeletion(m Member, node *machine.Node) *deletion {
	t.Deletions = slices.DeleteFunc(t.Deletions, func(d deletion) bool { return d.calledOff() && d.is(m) })
	t.Deletions = append(t.Deletions, deletion{Member: m, Node: node, At: t.now, Unjoined: true})
	return &t.Deletions[len(t.Deletions)-1]
}

// callOff ends a deletion whose machine stays.
func (t *txn) callOff(d *deletion, end ending, why string) {
	d.End, d.Ended = end, t.now
	d.Retry = retry.State{LastError: retry.Brief(why)}
}

// observeDeletions updates the members that deletions name. Heat and LKE assign
// a machine's id after its member appears, and a Hetzner server can be renamed.
func (t *txn) observeDeletions() {
	for d := range t.openDeletions {
		if i, ok := t.snapshot.find(d.Member); ok && t.snapshot.Members[i].ID != "" {
			m := t.snapshot.Members[i]
			d.Member.Key, d.Member.ID, d.Member.Name = m.Key, m.ID, m.Name
		}
	}
}
