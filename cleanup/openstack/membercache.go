package openstack

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// memberCache spares a request for each pool that has not changed. The list of
// pools gives the ids of their members, and a member never changes its address,
// port or subnet, so what is recalled is as true as a new read. The zero value
// is empty.
type memberCache struct {
	mu    sync.Mutex
	pools map[string]cachedPool
}

type cachedPool struct {
	// updated is the pool's time stamp, which moves when a member is edited.
	updated string
	members map[string]member
}

// recall returns the pool's members, unless they may have changed.
func (c *memberCache) recall(p *pool) (members []member, ok bool) {
	if len(p.MemberIDs) == 0 {
		return nil, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.pools[p.ID]
	if p.balancer.busy() || cached.updated != p.Updated {
		return nil, false
	}
	for _, listed := range p.MemberIDs {
		m, known := cached.members[listed.ID]
		if !known {
			return nil, false
		}
		members = append(members, m)
	}
	return members, true
}

// store keeps members that have just been read, unless one is still changing.
func (c *memberCache) store(p *pool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pools, p.ID)
	if slices.ContainsFunc(p.members, func(m member) bool { return strings.HasPrefix(m.Status, "PENDING_") }) {
		return
	}
	cached := cachedPool{updated: p.Updated, members: make(map[string]member, len(p.members))}
	for _, m := range p.members {
		cached.members[m.ID] = m
	}
	if c.pools == nil {
		c.pools = map[string]cachedPool{}
	}
	c.pools[p.ID] = cached
}

// keepOnly forgets the pools that are gone.
func (c *memberCache) keepOnly(pools []*pool) {
	exists := make(map[string]bool, len(pools))
	for _, p := range pools {
		exists[p.ID] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.pools, func(id string, _ cachedPool) bool { return !exists[id] })
}
