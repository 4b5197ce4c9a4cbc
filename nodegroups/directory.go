package nodegroups

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// directory says which groups a node may be in. The autoscaler asks about every Node
// in every loop, and trying every group for each would grow with the square of the cluster.
type directory struct {
	mu sync.Mutex
	// byKey holds the groups whose latest snapshot has a key. See [machine.Machine.Keys].
	byKey map[string][]*group
}

// replace files a group under the keys of a new snapshot. old may be nil.
func (d *directory) replace(g *group, old, fresh *snapshot) {
	was, is := old.keys(), fresh.keys()
	if slices.Equal(was, is) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byKey == nil {
		d.byKey = map[string][]*group{}
	}
	for _, key := range was {
		d.byKey[key] = slices.DeleteFunc(d.byKey[key], func(other *group) bool { return other == g })
		if len(d.byKey[key]) == 0 {
			delete(d.byKey, key)
		}
	}
	for _, key := range is {
		d.byKey[key] = append(d.byKey[key], g)
	}
}

func (d *directory) lookUp(keys []string) []*group {
	d.mu.Lock()
	defer d.mu.Unlock()
	var groups []*group
	for _, key := range keys {
		groups = append(groups, d.byKey[key]...)
	}
	return groups
}

// keys returns all that a node may be located by. s may be nil.
func (s *snapshot) keys() []string {
	if s == nil {
		return nil
	}
	keys := make([]string, 0, 2*len(s.Members)+len(s.placeholders))
	for _, m := range s.Members {
		keys = append(keys, m.Keys()...)
	}
	for id := range s.placeholders {
		keys = append(keys, id)
	}
	return keys
}

// candidates returns the groups in which [view.locate] may find a node, in order of id.
func (p *Provider) candidates(n *machine.Node) []*group {
	keys := []string{n.ProviderID}
	for _, cloud := range p.clouds {
		keys = append(keys, cloud.Naming.Keys(n)...)
	}
	groups := p.directory.lookUp(keys)
	if id, _, ok := parsePlaceholder(n.ProviderID); ok {
		if g, err := p.group(id); err == nil {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int { return strings.Compare(a.id, b.id) })
	return slices.Compact(groups)
}
