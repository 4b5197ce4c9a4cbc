package cleanup

import (
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
)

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
