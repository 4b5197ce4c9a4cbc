package nodegroups

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
)

const (
	// tombstoneFor covers the autoscaler naming a deleted node again, minutes later.
	tombstoneFor = 30 * time.Minute
	// handOverFor is how long an ended deletion waits for cleanup's journal to
	// work. After that its leftovers are the sweep's.
	handOverFor = 24 * time.Hour
)

// nextDeletionStep chooses what to do about a deletion. The first case that
// holds wins.
func (t *txn) nextDeletionStep(d *deletion) step {
	phase := d.phase()
	position, listed := t.snapshot.find(d.Member)
	// The cloud may still act on a request that was sent, so that can be called off only
	// once Pace.Apply has passed with no effect.
	mayCallOff := phase == deletionPending || (t.overdue(d.Accepted) && t.overdue(d.Retry.NextTry))
	// A Namer's request is harmless to repeat, and so is a resize that Heat dropped.
	mayRepeat := (t.takesNames || t.snapshot.Interrupted) && !d.Repeated

	switch {
	// It has ended. deletion_handover.go passes the news on.
	case !d.open() && t.deletionExpired(d):
		return forget
	case !d.open():
		return wait

	// The cloud shows that the machine is going.
	case !listed:
		return confirmGone
	case t.snapshot.Members[position].State == Deleting:
		return reportIfStuck

	// The machine has to stay.
	case t.Frozen != "" && mayCallOff:
		return failFrozen
	case t.reasonToCancel(d) != "" && mayCallOff:
		return withdraw

	// The cloud has agreed, and shows nothing yet.
	case phase == deletionAccepted && !mayCallOff:
		return wait
	case phase == deletionAccepted && mayRepeat:
		return repeat
	case phase == deletionAccepted:
		return failNeverApplied

	case t.reasonToWait(d) != "":
		return wait
	}
	return send
}

// reasonToWait says what a deletion that is to be sent waits for, or is empty. A
// new wait goes at the end, so that it never holds back the repeat of a resize.
func (t *txn) reasonToWait(d *deletion) string {
	booting := t.snapshot.bootingToStay(t.record)
	switch {
	case t.nodesErr != nil:
		// Pods may be back on the Node.
		return "waiting for the Node watch"
	case t.reasonToCancel(d) != "":
		return "waiting for the outcome of an earlier request"
	case !d.Retry.Due(t.now):
		return askingTheCloud
	case t.Resize != nil && d.phase() == deletionPending:
		// Heat deletes the wrong member when two resizes overlap.
		return waitingForResize
	case t.Resize != nil:
		// It is part of that resize, and has been through the waits below.
		return ""
	case t.detaching(d):
		return "leaving load balancers"
	case t.cleanup.AwaitsVolumes(d.Member.ID):
		return "waiting for volumes to be detached"
	case len(booting) > 0:
		return waitingForBoot(booting[0])
	case t.minimumRestsOnLaunches():
		return "waiting for the scale-up that keeps the group at its minimum"
	}
	return ""
}

// advanceDeletions takes each deletion's next step, if that only edits the
// record. [txn.planChange] collects those that are to be sent.
func (t *txn) advanceDeletions(answers map[string]goneAnswer) {
	var kept []deletion
	for i := range t.Deletions {
		d := &t.Deletions[i]
		switch t.nextDeletionStep(d) {
		case forget:
			continue
		case confirmGone:
			t.confirmGone(d, answers)
		case reportIfStuck:
			t.reportIfStuck(d)
		case failFrozen:
			t.callOff(d, failed, "the group is frozen")
		case withdraw:
			t.callOff(d, withdrawn, t.reasonToCancel(d))
		case repeat:
			d.repeat(t.now)
		case failNeverApplied:
			t.callOff(d, failed, t.whyNeverApplied(d.delivery))
		}
		kept = append(kept, *d)
	}
	t.Deletions = slices.Clip(kept)
}

// deletionExpired reports whether an ended deletion may leave the record. It stays
// during a resize, or checkBystanders would take its member for wrongly removed.
func (t *txn) deletionExpired(d *deletion) bool {
	keepFor := handOverFor
	if d.phase() == deletionDone {
		keepFor = tombstoneFor
	}
	return t.Resize == nil && t.now.Sub(d.Ended) > keepFor
}

// reasonToCancel says why deleting a listed member would now kill pods, or is empty.
func (t *txn) reasonToCancel(d *deletion) string {
	position, listed := t.snapshot.find(d.Member)
	if listed && d.Unjoined && t.memberNodes().joined(position) != nil {
		return "it has joined the cluster after all, and has not been drained"
	}
	if !d.Drained || t.nodesErr != nil {
		return ""
	}
	// The autoscaler lifts its taint when it restarts, and when our reply did
	// not reach it.
	if n := t.nodes.Named(d.Node.Name); n != nil && !n.Condemned {
		return "the autoscaler has made its Node schedulable again"
	}
	return ""
}

// detaching reports whether a machine is still leaving its load balancers.
func (t *txn) detaching(d *deletion) bool {
	since := d.At
	if d.Retry.Lasting() {
		// The cloud takes no write at all, so the hooks never had their chance.
		since = retry.Latest(since, d.Retry.NextTry)
	}
	return d.Member.ID != "" && t.cleanup.Holds(d.Member.ID, t.postponed(since))
}

func (t *txn) reportIfStuck(d *deletion) {
	position, _ := t.snapshot.find(d.Member)
	if failure := t.snapshot.Members[position].Failure; failure != nil {
		d.Retry.LastError = retry.Brief(failure.Message)
		t.warn(event.GroupTrouble, d.Node, "%s is stuck in deletion: %s", d.Member.label(), d.Retry.LastError)
	}
}

// recordDeletionReply notes what the cloud said. first is set if no earlier
// request is in doubt.
func (t *txn) recordDeletionReply(d *deletion, first bool, err error) {
	switch {
	case err == nil, fault.Is(err, fault.NotFound):
		d.Accepted, d.Retry = t.now, retry.State{}
	case refused(err) && first:
		t.callOff(d, failed, err.Error())
	case refused(err):
		d.awaitEarlierRequest(t.now, err)
	default:
		t.tryAgain(&d.delivery, first, err)
	}
}
