package nodegroups

import (
	"errors"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/fault"
	"github.com/tidyscale/tidyscale/internal/retry"
)

const slowestRetry = time.Minute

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
		l.Accepted, l.Repeated, l.Retry = t.now, true, retry.State{LastError: retry.Brief(err.Error())}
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
	if d.Retry = d.Retry.After(err.Error(), t.now, 2*t.spec.Pace.Active, slowestRetry); d.Retry.Lasting() {
		t.warn(event.GroupTrouble, nil, "A change keeps failing and will be tried again: %s", d.Retry.LastError)
	}
}
