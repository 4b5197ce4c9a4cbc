package nodegroups

import (
	"errors"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/retry"
)

const (
	slowestRetry = time.Minute
	// One failure is routine. It takes a few to be worth an operator's time.
	warnAtTry = 3
)

// conclude records the cloud's reply to a submission.
func (t *turn) conclude(s *submission, reply error) {
	partial, isPartial := errors.AsType[Partial](reply)
	result := func(key string) error {
		if isPartial {
			return partial[key]
		}
		return reply
	}
	if len(s.Delete) > 0 {
		for d := range t.openDeletions {
			if first, ok := s.first[d.Member.Key]; ok && d.sent() {
				t.concludeDeletion(d, first, result(d.Member.Key))
			}
		}
		return
	}
	for i := range t.Launches {
		if first, ok := s.first[t.Launches[i].Key]; ok {
			t.concludeLaunch(&t.Launches[i], first, result(t.Launches[i].Key))
		}
	}
	t.dropCancelled()
}

func (t *turn) concludeDeletion(d *deletion, first bool, err error) {
	switch {
	case err == nil, fault.Is(err, fault.NotFound):
		d.Accepted, d.Retry = t.now, retry.State{}
	case refused(err) && first:
		t.callOff(d, failed, err.Error())
	case refused(err):
		// An earlier request is in doubt. Only time can show that it did nothing.
		d.Accepted, d.Repeated, d.Retry = t.now, true, retry.State{LastError: retry.Brief(err.Error())}
	default:
		t.tryAgain(&d.delivery, first, err)
	}
}

func (t *turn) concludeLaunch(l *launch, first bool, err error) {
	switch {
	case err == nil:
		l.Accepted, l.Retry = t.now, retry.State{NextTry: t.now.Add(t.spec.Pace.Active)}
	case !refused(err) && !fault.Is(err, fault.NotFound):
		t.tryAgain(&l.delivery, first, err)
	case !first && !t.named:
		// As for a deletion: the resize in doubt may still bring the member.
		l.Accepted, l.Retry = t.now, retry.State{LastError: retry.Brief(err.Error())}
	default:
		if first {
			l.Sent = time.Time{}
		}
		if l.open() {
			t.failLaunch(l, newFailure(fault.Code(err), err.Error(), fault.Is(err, fault.OutOfResources)))
		}
	}
}

func refused(err error) bool {
	return fault.Is(err, fault.Permanent) || fault.Is(err, fault.OutOfResources)
}

// tryAgain schedules another request. A fresh sighting always comes first.
func (t *turn) tryAgain(d *delivery, first bool, err error) {
	if first && fault.Is(err, fault.TryLater) {
		d.Sent = time.Time{}
	}
	if d.Retry = d.Retry.After(err.Error(), t.now, 2*t.spec.Pace.Active, slowestRetry); d.Retry.Tries >= warnAtTry {
		t.warn(event.GroupTrouble, nil, "A change keeps failing and will be tried again: %s", d.Retry.LastError)
	}
}

// verdict is the cloud's answer on whether a machine is gone.
type verdict struct {
	gone bool
	err  error
}

// unlisted returns the ids of deleted machines that have left the group, and
// whose end it is time to ask the cloud about.
func (t *turn) unlisted() []string {
	var ids []string
	for d := range t.openDeletions {
		if _, listed := t.seen.find(d.Member); !listed && d.Member.ID != "" && d.Retry.Due(t.now) {
			ids = append(ids, d.Member.ID)
		}
	}
	return ids
}

// confirm ends the deletions whose machines the cloud says are gone.
func (t *turn) confirm(verdicts map[string]verdict) {
	for d := range t.openDeletions {
		position, listed := t.seen.find(d.Member)
		if listed {
			if m := t.seen.Members[position]; m.State == Deleting && m.Failure != nil {
				d.Retry.LastError = retry.Brief(m.Failure.Message)
				t.warn(event.GroupTrouble, d.Node, "%s is stuck in deletion: %s", d.Member.label(), d.Retry.LastError)
			}
			continue
		}
		v, asked := verdicts[d.Member.ID]
		switch {
		case d.Member.ID == "" || v.gone:
			d.End, d.Ended, d.Retry = gone, t.now, retry.State{}
			t.tell(event.MachineDeleted, d.Node, "%s is gone", d.Member.label())
		case !asked:
		case v.err != nil:
			d.Retry = d.Retry.After(v.err.Error(), t.now, t.spec.Pace.Active, slowestRetry)
		case !d.sent() && d.Retry.Tries >= warnAtTry:
			t.callOff(d, failed, "it has left the group and still exists")
		default:
			d.Retry = d.Retry.After("the machine has left the group and still exists", t.now, t.spec.Pace.Active, slowestRetry)
		}
	}
}
