package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidyscale/tidyscale/internal/event"
)

// Status is a Cleaner's unfinished work.
type Status struct {
	Cloud string `json:"cloud"`
	// Trouble is why the journal is not open.
	Trouble string `json:"trouble,omitempty"`
	Work    []Work `json:"work"`
	// Detached names the Nodes that early detach keeps out of their load balancers.
	Detached []string `json:"detached,omitempty"`
}

// Work is one unfinished step of one departure.
type Work struct {
	// MachineID is what [Cleaner.Drop] takes.
	MachineID string `json:"machineID"`
	Name      string `json:"name,omitempty"`
	// Phase is the departure's: draining, describing, detaching, confirming, cleaning or restoring.
	Phase string `json:"phase"`
	// Hook is empty for a step that concerns the machine itself.
	Hook      string    `json:"hook,omitempty"`
	Step      string    `json:"step"`
	Since     time.Time `json:"since"`
	LastError string    `json:"lastError,omitempty"`
	NextTry   time.Time `json:"nextTry,omitzero"`
}

// Status lists the unfinished steps.
func (c *Cleaner) Status() Status {
	status := Status{Cloud: c.cloud.Name, Work: []Work{}}
	if err := c.journalTrouble(); err != nil {
		status.Trouble = err.Error()
	}
	r, _ := c.read()
	for _, e := range r.Entries {
		add := func(hook, step, lastError string, next time.Time) {
			status.Work = append(status.Work, Work{
				MachineID: e.Machine.ID, Name: e.Machine.Name, Phase: string(e.phase()),
				Hook: hook, Step: step, Since: e.Since, LastError: lastError, NextTry: next,
			})
		}
		switch e.phase() {
		case draining:
			status.Detached = append(status.Detached, e.Node.Name)
		case confirming:
			add("", "waiting for the machine to go", e.Lookup.LastError, e.Lookup.NextTry)
		case describing:
			add("", "saving the footprint", e.Lookup.LastError, e.Lookup.NextTry)
		}
		for _, hook := range c.hooks {
			if step, at := e.nextStep(hook.Name(), c.policy.RecheckAfter); step != "" {
				add(hook.Name(), string(step), e.task(hook.Name()).Retry.LastError, at)
			}
		}
	}
	return status
}

// ErrNoSuchWork means that nothing is unfinished for a machine.
var ErrNoSuchWork = errors.New("no unfinished cleanup")

// Drop skips every unfinished step for a machine.
func (c *Cleaner) Drop(ctx context.Context, machineID string) error {
	if _, index := c.read(); index[machineID] == nil {
		return fmt.Errorf("%w for machine %q", ErrNoSuchWork, machineID)
	}
	err := c.update(ctx, func(r *record) {
		r.Entries = slices.DeleteFunc(r.Entries, func(e entry) bool { return e.Machine.ID == machineID && e.Stage != Leaving })
		// Track would make the entry of a deletion anew, so it stays, with its Before
		// steps marked as done.
		if e := r.byMachine()[machineID]; e != nil {
			e.Described = true
			for _, hook := range c.hooks {
				e.setTask(task{Hook: hook.Name(), Done: Before, DoneAt: time.Now(), Seen: e.task(hook.Name()).Seen})
			}
		}
	})
	if err == nil {
		c.events(event.Event{Reason: event.OperatorIntervened, Cloud: c.cloud.Name, Message: "An operator dropped the unfinished cleanup of machine " + machineID})
	}
	return err
}
