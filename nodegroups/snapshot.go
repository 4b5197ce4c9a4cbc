package nodegroups

import (
	"slices"
	"sync"
	"time"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// snapshot is an Observation, indexed. Once made it does not change.
type snapshot struct {
	Observation
	at time.Time
	// term is the opening of the journal during which it was made. An earlier
	// snapshot may be older than the journal, and proves nothing about it.
	term   int
	index  *machine.Index
	naming machine.Naming
	// nodeFinder is best shared by all snapshots of a cloud.
	nodeFinder *machine.NodeFinder
	byKey      map[string]int
	// placeholders maps the driver's placeholders, also recent ones, to member keys.
	placeholders map[string]placeholderUse

	mu sync.Mutex
	// joined is the latest result of [snapshot.memberNodes].
	joined *memberNodes
}

// placeholderUse is the member that a placeholder last stood for, and when.
type placeholderUse struct {
	key string
	at  time.Time
}

func newSnapshot(o Observation, naming machine.Naming, term int, now time.Time, previous *snapshot) *snapshot {
	s := &snapshot{
		Observation: o, at: now, term: term, naming: naming, nodeFinder: &machine.NodeFinder{},
		index: machine.NewIndex(naming), byKey: make(map[string]int, len(o.Members)), placeholders: map[string]placeholderUse{},
	}
	if previous != nil {
		for id, old := range previous.placeholders {
			if now.Sub(old.at) < aliasFor {
				s.placeholders[id] = old
			}
		}
	}
	for i, m := range o.Members {
		s.index.Add(m.Machine)
		s.byKey[m.Key] = i
		if m.ID == "" && m.ProviderID != "" {
			s.placeholders[m.ProviderID] = placeholderUse{key: m.Key, at: now}
		}
	}
	return s
}

// find returns the position of a member that was seen earlier. A key can pass
// to another machine, and a machine can be renamed.
func (s *snapshot) find(earlier Member) (int, bool) {
	if i, ok := s.index.Position(earlier.ID); ok {
		return i, true
	}
	i, ok := s.byKey[earlier.Key]
	if !ok {
		return i, false
	}
	otherMachine := earlier.ID != "" && s.Members[i].ID != ""
	return i, !otherMachine
}

// stays reports whether a member is listed and its removal is not recorded.
func (s *snapshot) stays(earlier Member) bool {
	i, ok := s.find(earlier)
	return ok && s.Members[i].State != Deleting
}

// liveKeys returns the keys of the members that count toward the group's size.
func (s *snapshot) liveKeys() []string {
	var keys []string
	for _, m := range s.Members {
		if m.State != Deleting {
			keys = append(keys, m.Key)
		}
	}
	return keys
}

// changing reports whether the cloud is at work on the group.
func (s *snapshot) changing() bool {
	return s.Busy || s.Finishing || slices.ContainsFunc(s.Members, func(m Member) bool { return m.State == Creating || m.State == Deleting })
}
