package cleanup

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

// Stage is how far a machine's departure has come.
type Stage string

const (
	// Leaving means that tidyscale is deleting the machine, or that its Node is being drained.
	Leaving Stage = "leaving"
	// Gone means that the cloud has confirmed that the machine is gone.
	Gone Stage = "gone"
	// Staying means that the deletion was called off.
	Staying Stage = "staying"
	// unconfirmed means that the Node is gone and the machine may not be.
	unconfirmed Stage = "unconfirmed"
)

// entry is a departure as it is journalled.
type entry struct {
	Departure
	Stage Stage `json:"stage"`
	// Since is when the stage began.
	Since time.Time `json:"since"`
	// Described is set once the cloud has been asked for the addresses.
	Described bool `json:"described,omitempty"`
	// Lingering is set while the machine is gone and its Node object remains.
	Lingering bool `json:"lingering,omitempty"`
	// Lookup paces the questions about the machine itself.
	Lookup retry.State `json:"lookup,omitzero"`
	Tasks  []task      `json:"tasks,omitempty"`
}

// departurePhase is how far a departure has come.
type departurePhase string

const (
	// draining keeps a Node out of its load balancers, ahead of any deletion.
	draining departurePhase = "draining"
	// describing reads the addresses of a machine that tidyscale is to delete.
	describing departurePhase = "describing"
	// detaching runs the Before step, and then waits for the node group.
	detaching departurePhase = "detaching"
	// confirming asks the cloud whether the machine of a deleted Node is gone.
	confirming departurePhase = "confirming"
	// cleaning runs the After and Recheck steps for a machine that is gone.
	cleaning departurePhase = "cleaning"
	// restoring undoes the Before step for a machine that stays.
	restoring departurePhase = "restoring"
)

func (e *entry) phase() departurePhase {
	switch {
	case e.Stage == Leaving && slices.ContainsFunc(e.Tasks, marksDraining):
		return draining
	case e.Stage == Leaving && !e.Described:
		return describing
	case e.Stage == Leaving:
		return detaching
	case e.Stage == Gone:
		return cleaning
	case e.Stage == Staying:
		return restoring
	}
	return confirming
}

// marksDraining picks the task that stands for the phase. A release that doesn't know
// it takes the entry for an abandoned deletion, and restores the backends.
func marksDraining(t task) bool { return t.Hook == EarlyDetach }

// restore is the one step of a machine that stays. Find is not called: what the Before
// step noted in task.Seen is put back.
const restore Step = "restore"

// nextStep returns the step that a hook has yet to do and the earliest time for
// it, or no step.
func (e *entry) nextStep(hook string, recheckAfter time.Duration) (Step, time.Time) {
	t := e.task(hook)
	switch phase := e.phase(); {
	case phase == draining && hook == BackendsHook && t.Done == "":
		return Before, t.Retry.NextTry
	case phase == detaching && t.Done == "":
		return Before, t.Retry.NextTry
	case phase == cleaning && t.Done == "":
		return After, t.Retry.NextTry
	case phase == cleaning && t.Done == After:
		return Recheck, retry.Latest(t.DoneAt.Add(recheckAfter), t.Retry.NextTry)
	case phase == restoring && t.Done == "" && len(t.Seen) > 0:
		return restore, t.Retry.NextTry
	}
	return "", time.Time{}
}

// enter starts a stage, in which every hook has its steps ahead of it.
func (e *entry) enter(stage Stage, now time.Time) {
	e.Stage, e.Since, e.Lookup = stage, now, retry.State{}
	e.Tasks = slices.DeleteFunc(e.Tasks, marksDraining)
	for i, t := range e.Tasks {
		e.Tasks[i] = task{Hook: t.Hook, Seen: t.Seen}
	}
}

// dropRestored forgets what has been put back, before a new departure.
func (e *entry) dropRestored() {
	e.Tasks = slices.DeleteFunc(e.Tasks, func(t task) bool { return t.Done == restore })
}
