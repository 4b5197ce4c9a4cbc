package nodegroups

import (
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// sighting is an Observation, indexed. Once made it does not change.
type sighting struct {
	Observation
	at time.Time
	// term is the opening of the journal during which it was made. An earlier
	// sighting may be older than the journal, and proves nothing about it.
	term  int
	index *machine.Index
	byKey map[string]int
	// standIns maps the driver's placeholders, also recent ones, to member keys.
	standIns map[string]standIn

	mu      sync.Mutex
	tenancy *tenancy
}

type standIn struct {
	key  string
	seen time.Time
}

func newSighting(o Observation, naming machine.Naming, term int, now time.Time, previous *sighting) *sighting {
	s := &sighting{
		Observation: o, at: now, term: term,
		index: machine.NewIndex(naming), byKey: make(map[string]int, len(o.Members)), standIns: map[string]standIn{},
	}
	if previous != nil {
		for id, old := range previous.standIns {
			if now.Sub(old.seen) < aliasFor {
				s.standIns[id] = old
			}
		}
	}
	for i, m := range o.Members {
		s.index.Add(m.Machine)
		s.byKey[m.Key] = i
		if m.ID == "" && m.ProviderID != "" {
			s.standIns[m.ProviderID] = standIn{key: m.Key, seen: now}
		}
	}
	return s
}

// find returns the position of a member that was seen earlier. A key can pass
// to another machine, and a machine can be renamed.
func (s *sighting) find(earlier Member) (int, bool) {
	if i, ok := s.index.Position(earlier.ID); ok {
		return i, true
	}
	i, ok := s.byKey[earlier.Key]
	return i, ok && (earlier.ID == "" || s.Members[i].ID == "")
}

// stays reports whether a member is listed and its removal is not recorded.
func (s *sighting) stays(earlier Member) bool {
	i, ok := s.find(earlier)
	return ok && s.Members[i].State != Deleting
}

// liveKeys returns the keys of the members that count toward the group's size.
func (s *sighting) liveKeys() []string {
	var keys []string
	for _, m := range s.Members {
		if m.State != Deleting {
			keys = append(keys, m.Key)
		}
	}
	return keys
}

// changing reports whether the cloud is at work on the group.
func (s *sighting) changing() bool {
	return s.Busy || slices.ContainsFunc(s.Members, func(m Member) bool { return m.State == Creating || m.State == Deleting })
}
