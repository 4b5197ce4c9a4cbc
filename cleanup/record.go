package cleanup

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/retry"
)

// Stage is how far a machine's departure has come.
type Stage string

const (
	// Leaving means that tidyscale is deleting the machine.
	Leaving Stage = "leaving"
	// Gone means that the cloud has confirmed that the machine is gone.
	Gone Stage = "gone"
	// Staying means that the deletion was called off.
	Staying Stage = "staying"
	// unconfirmed means that the Node is gone and the machine may not be.
	unconfirmed Stage = "unconfirmed"
)

// undo is the one step of a Staying machine. Hooks are not surveyed for it.
const undo Step = "restore"

// record is one cloud's journal of departures.
type record struct {
	Entries []entry `json:"departures,omitempty"`
}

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

// task is one hook's progress with one departure.
type task struct {
	Hook string `json:"hook"`
	// Done is the last step that was finished.
	Done   Step      `json:"done,omitempty"`
	DoneAt time.Time `json:"doneAt,omitzero"`
	// Seen is what the Before step found, and for routes any step. It is
	// journalled before any of it is removed.
	Seen  []Leftover  `json:"seen,omitempty"`
	Retry retry.State `json:"retry,omitzero"`
}

// Clone implements [journal.Record]. Footprints and leftovers are replaced and
// never edited, so they are shared.
func (r record) Clone() record {
	r.Entries = slices.Clone(r.Entries)
	for i := range r.Entries {
		r.Entries[i].Tasks = slices.Clone(r.Entries[i].Tasks)
	}
	return r
}

// Validate implements [journal.Record].
func (r record) Validate() error {
	for _, e := range r.Entries {
		if e.Machine.ID == "" {
			return errors.New("a departure names no machine")
		}
		if !slices.Contains([]Stage{Leaving, Gone, Staying, unconfirmed}, e.Stage) {
			return fmt.Errorf("the departure of %s has the unknown stage %q", e.Machine, e.Stage)
		}
		for _, l := range e.task(BackendsHook).Seen {
			if l.Backend == nil {
				return fmt.Errorf("the departure of %s has a leftover with no backend", e.Machine)
			}
		}
	}
	return nil
}

// byMachine indexes the entries. The index is valid until one is added or removed.
func (r *record) byMachine() map[string]*entry {
	index := make(map[string]*entry, len(r.Entries))
	for i := range r.Entries {
		index[r.Entries[i].Machine.ID] = &r.Entries[i]
	}
	return index
}

func (e *entry) task(hook string) task {
	for _, t := range e.Tasks {
		if t.Hook == hook {
			return t
		}
	}
	return task{Hook: hook}
}

func (e *entry) setTask(t task) {
	if i := slices.IndexFunc(e.Tasks, func(old task) bool { return old.Hook == t.Hook }); i >= 0 {
		e.Tasks[i] = t
		return
	}
	e.Tasks = append(e.Tasks, t)
}

// enter starts a stage, in which every hook has its steps ahead of it.
func (e *entry) enter(stage Stage, now time.Time) {
	e.Stage, e.Since, e.Lookup = stage, now, retry.State{}
	for i, t := range e.Tasks {
		e.Tasks[i] = task{Hook: t.Hook, Seen: t.Seen}
	}
}

// next returns the step that a hook has yet to do and the earliest time for
// it, or no step.
func (e *entry) next(hook string, recheckAfter time.Duration) (Step, time.Time) {
	t := e.task(hook)
	switch {
	case e.Stage == Leaving && e.Described && t.Done == "":
		return Before, t.Retry.NextTry
	case e.Stage == Gone && t.Done == "":
		return After, t.Retry.NextTry
	case e.Stage == Gone && t.Done == After:
		return Recheck, retry.Latest(t.DoneAt.Add(recheckAfter), t.Retry.NextTry)
	case e.Stage == Staying && t.Done == "" && len(t.Seen) > 0:
		return undo, t.Retry.NextTry
	}
	return "", time.Time{}
}
