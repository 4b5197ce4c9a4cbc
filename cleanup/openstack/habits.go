package openstack

import (
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidyscale/tidyscale/cleanup"
)

// habits is what OCCM's members have shown of its release and its settings,
// neither of which can be asked. The zero value knows nothing.
type habits struct {
	mu     sync.Mutex
	serial bool

	// includesFalse is set once OCCM is known to include a Node whose exclusion
	// label is false, and heldSince while a pool has held such a Node.
	includesFalse bool
	heldSince     time.Time
	lookedBefore  bool
}

// syncAllowance is how long OCCM may take to remove a Node that it has excluded.
const syncAllowance = time.Minute

// addsSerially reports whether OCCM has provider-requires-serial-api-calls. If
// the pools are empty, it goes by the last members that it saw.
func (h *habits) addsSerially(pools []*pool) bool {
	var members []member
	for _, p := range pools {
		members = append(members, p.members...)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(members) > 0 {
		h.serial = slices.ContainsFunc(members, member.hasSerialName)
	}
	return h.serial
}

// included drops the hosts whose exclusion label is false, as OCCM did before
// 1.34, unless OCCM has been seen to include one. Other values never get here.
func (h *habits) included(hosts []cleanup.Host, pools []*pool) []cleanup.Host {
	labelled := func(host cleanup.Host) bool { return host.Node.Labels.Has(corev1.LabelNodeExcludeBalancers) }
	held := slices.ContainsFunc(hosts, func(host cleanup.Host) bool { return labelled(host) && isMember(host, pools) })
	if len(hosts) == 0 || h.noteFalseLabel(held) {
		return hosts
	}
	return slices.DeleteFunc(slices.Clone(hosts), labelled)
}

// noteFalseLabel remembers only evidence that lasts. A member whose Node has
// just been labelled may be one that an old OCCM is about to remove.
func (h *habits) noteFalseLabel(held bool) (included bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case !held:
		h.heldSince = time.Time{}
	case !h.lookedBefore:
		h.includesFalse = true
	case h.heldSince.IsZero():
		h.heldSince = time.Now()
	case time.Since(h.heldSince) >= syncAllowance:
		h.includesFalse = true
	}
	h.lookedBefore = true
	return held || h.includesFalse
}

// isMember also goes by name, since the address may have been another Node's.
func isMember(host cleanup.Host, pools []*pool) bool {
	isHost := func(m member) bool {
		return m.Status != pendingDelete && host.Node.Has(m.Address) && m.isNamedFor(host.Node.Name)
	}
	return slices.ContainsFunc(pools, func(p *pool) bool { return slices.ContainsFunc(p.members, isHost) })
}

func (m member) isNamedFor(node string) bool {
	return strings.EqualFold(m.Name, node) || strings.EqualFold(m.Name, serialName(node, m.Address, m.Port))
}

func (m member) hasSerialName() bool {
	node, _, _ := strings.Cut(strings.TrimPrefix(m.Name, serialPrefix), "_")
	return m.Name == serialName(node, m.Address, m.Port)
}
