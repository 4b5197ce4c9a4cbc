package hetzner

import (
	"maps"
	"slices"
	"sync"

	hetznerclient "github.com/tidyscale/tidyscale/internal/cloudprovider/hetzner/client"
)

// usesPrivateIP reports whether the CCM would reach a new target by its private
// address. Without the annotation that depends on the CCM's variable
// HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP, which shows only in what it has done.
func (b balancers) usesPrivateIP(m match, wanted selection) bool {
	switch {
	case m.annotations.privateIP != nil:
		return *m.annotations.privateIP
	case len(m.lb.PrivateNet) == 0:
		return false
	case !m.lb.PublicNet.Enabled:
		// Without its public interface, a load balancer takes no public target.
		return true
	}
	if private, known := b.defaults.of(m.lb); known {
		return private
	}
	// The CCM's default is public, which can't be the setting if a Node has no such address.
	return b.anyPrivateOnly(wanted)
}

func (b balancers) anyPrivateOnly(wanted selection) bool {
	return len(b.client.Servers.Known(func(s hetznerclient.Server) bool {
		return !s.PublicIPv4 && wanted.has[hetznerclient.FormatID(s.ID)]
	})) > 0
}

// observedDefaults remembers the kind of target that the CCM has given to
// Services without the annotation, for when a load balancer has lost them all.
type observedDefaults struct {
	mu sync.Mutex
	// private is by the id of the load balancer.
	private map[int64]bool
}

// learn takes in one read of the project.
func (d *observedDefaults) learn(all []*loadBalancer, matches []match) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Only those that still exist are carried over.
	next := map[int64]bool{}
	for _, lb := range all {
		if private, known := d.private[lb.ID]; known {
			next[lb.ID] = private
		}
	}
	for _, m := range matches {
		existing := m.lb.backends
		switch {
		case m.annotations.privateIP != nil:
			delete(next, m.lb.ID)
		case len(existing) > 0:
			// The kinds differ only if a change got stuck, and the last is then the newest.
			next[m.lb.ID] = isPrivate(existing[len(existing)-1])
		}
	}
	d.private = next
}

// of goes by the load balancer's own targets, and then by those of the
// cluster's others, if they agree.
func (d *observedDefaults) of(lb *loadBalancer) (private, known bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if private, known := d.private[lb.ID]; known {
		return private, true
	}
	kinds := slices.Collect(maps.Values(d.private))
	somePrivate, somePublic := slices.Contains(kinds, true), slices.Contains(kinds, false)
	return somePrivate, somePrivate != somePublic
}
