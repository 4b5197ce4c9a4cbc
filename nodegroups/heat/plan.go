package heat

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// Resize sets a group's two parameters.
type Resize struct {
	// Before is the count that Count replaces.
	Before, Count int
	// Remove is never empty, because Magnum takes an empty list to mean "as
	// last time".
	Remove []string
}

// nobody stands in the removal list when there is no one to remove.
const nobody = "none"

// predict returns the indices that an update would leave, by Heat's own rule:
// the lowest ones that are not on the skip list. Heat does not remove the
// members that it is asked to; it only adds those it recognises to that list.
func (s *snapshot) predict(count int, remove []string) []string {
	var skipped []string
	if !s.replacing {
		skipped = slices.Clone(s.skipped)
	}
	for _, name := range remove {
		if _, exists := s.rows[name]; exists || slices.Contains(s.skipped, name) {
			skipped = append(skipped, name)
			continue
		}
		for index, ref := range s.refs {
			if ref == name || index == name {
				skipped = append(skipped, index)
			}
		}
	}
	return lowest(count, skipped)
}

func lowest(count int, skipped []string) []string {
	skip := set(skipped)
	var kept []string
	for i := 0; len(kept) < count; i++ {
		if index := strconv.Itoa(i); !skip[index] {
			kept = append(kept, index)
		}
	}
	return kept
}

// shows reports whether a change has already happened.
func (s *snapshot) shows(change nodegroups.Change) bool {
	present := s.present()
	return len(present) == change.Size && len(without(keys(change.Delete), present)) == len(change.Delete)
}

// plan returns the resize that makes exactly this change, or says why there is none.
func (s *snapshot) plan(change nodegroups.Change) (Resize, error) {
	present, victims := s.present(), keys(change.Delete)
	if len(present) != change.From {
		return Resize{}, fault.Errorf(fault.TryLater, "the group has %d members now, not %d", len(present), change.From)
	}
	if err := s.checkVictims(change.Delete); err != nil {
		return Resize{}, err
	}
	// The list replaces the sticky parameter whole, so a stale name in that does
	// no harm. Members still being deleted are named again: one that a plain
	// decrease dropped would otherwise be wanted back while half gone.
	remove := slices.Concat(victims, s.leaving())
	if s.replacing {
		remove = append(remove, without(s.skipped, present)...)
	}
	remove = slices.Compact(sortedIndices(slices.Values(remove)))

	kept := s.predict(change.Size, remove)
	lost, gained := without(present, kept), without(kept, present)
	replacesVictims := len(victims) > 0 && len(gained) > 0
	if !slices.Equal(lost, victims) || replacesVictims {
		return Resize{}, fault.Errorf(fault.Permanent, "asked to remove [%s] and keep %d members, Heat would remove [%s] and add [%s]: finish or repeat the stack's last update by hand",
			strings.Join(victims, " "), change.Size, strings.Join(lost, " "), strings.Join(gained, " "))
	}
	if len(remove) == 0 {
		remove = []string{nobody}
	}
	return Resize{Before: s.count, Count: change.Size, Remove: remove}, nil
}

// checkVictims makes sure that each index still holds the machine that was drained.
func (s *snapshot) checkVictims(victims []nodegroups.Member) error {
	present, refused := set(s.present()), nodegroups.Partial{}
	for _, victim := range victims {
		switch now := s.serverID(victim.Key); {
		case !present[victim.Key]:
			return fault.Errorf(fault.TryLater, "index %s has just left the group", victim.Key)
		case now == victim.ID:
		case now == "" || victim.ID == "":
			return fault.Errorf(fault.TryLater, "Heat is giving index %s a new server", victim.Key)
		default:
			refused[victim.Key] = fault.Errorf(fault.Permanent, "index %s now holds server %s, not %s", victim.Key, now, victim.ID)
		}
	}
	if len(refused) == 0 {
		return nil
	}
	for _, victim := range victims {
		if refused[victim.Key] == nil {
			refused[victim.Key] = fault.Errorf(fault.TryLater, "another deletion in the same resize was refused")
		}
	}
	return refused
}

func keys(members []nodegroups.Member) []string {
	list := make([]string, len(members))
	for i, member := range members {
		list[i] = member.Key
	}
	return sortedIndices(slices.Values(list))
}

// sortedIndices sorts numerically.
func sortedIndices(indices iter.Seq[string]) []string {
	return slices.SortedFunc(indices, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
}

func without(list, unwanted []string) []string {
	drop := set(unwanted)
	return slices.DeleteFunc(slices.Clone(list), func(index string) bool { return drop[index] })
}

func set(list []string) map[string]bool {
	members := make(map[string]bool, len(list))
	for _, index := range list {
		members[index] = true
	}
	return members
}
