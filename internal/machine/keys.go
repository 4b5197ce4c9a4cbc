package machine

import (
	"slices"
	"strings"
	"sync"
)

// This file narrows a search down, so that no group has to look at every Node and no
// Node at every group. A Node and a machine that [Index.Find] could tie together, by
// any clue, have a key in common. The reverse doesn't hold, so Find still decides.

// Keys returns what a Node may know the machine by.
func (m Machine) Keys() []string {
	return nonEmpty(m.ID, strings.ToLower(m.Name))
}

// Keys returns what a Node knows its machine by.
func (naming Naming) Keys(n *Node) []string {
	id, _ := naming.Parse(n.ProviderID)
	if naming.BySystemUUID {
		uuid := strings.ToLower(n.SystemUUID)
		return nonEmpty(id, uuid, swapByteOrder(uuid))
	}
	return nonEmpty(id, strings.ToLower(n.Name))
}

func nonEmpty(keys ...string) []string {
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// NodeFinder finds Nodes by their keys, for all the groups of one cloud. It indexes
// each snapshot once. The zero value is ready, and is for one Naming.
type NodeFinder struct {
	mu   sync.Mutex
	from *Nodes
	// byKey holds positions in from.
	byKey map[string][]int
}

// Find returns the Nodes that have one of keys, in order of name.
func (f *NodeFinder) Find(nodes *Nodes, naming Naming, keys []string) []*Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.from != nodes {
		f.from, f.byKey = nodes, make(map[string][]int, 2*len(nodes.All()))
		for i, n := range nodes.All() {
			for _, key := range naming.Keys(n) {
				f.byKey[key] = append(f.byKey[key], i)
			}
		}
	}
	var positions []int
	for _, key := range keys {
		positions = append(positions, f.byKey[key]...)
	}
	slices.Sort(positions)
	var found []*Node
	for _, i := range slices.Compact(positions) {
		found = append(found, nodes.All()[i])
	}
	return found
}
