package cleanup

import (
	"errors"
	"fmt"
	"slices"
)

// record is one cloud's journal of departures.
type record struct {
	Entries []entry `json:"departures,omitempty"`
}

// Clone implements [journal.Record]. Machines, Nodes and leftovers are replaced and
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
		if e.phase() == draining && e.Node == nil {
			return fmt.Errorf("the departure of %s is draining and has no Node", e.Machine)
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
