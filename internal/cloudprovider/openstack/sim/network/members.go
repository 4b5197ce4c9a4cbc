package network

import (
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// member is checked against nothing: no port need have its address, and the
// address need not lie in its subnet.
type member struct {
	named
	Status         string     `json:"provisioning_status"`
	Address        netip.Addr `json:"address"`
	Port           int        `json:"protocol_port"`
	SubnetID       string     `json:"subnet_id,omitempty"`
	Weight         *int       `json:"weight"`
	Backup         bool       `json:"backup"`
	Enabled        *bool      `json:"admin_state_up"`
	MonitorAddress *string    `json:"monitor_address"`
	MonitorPort    *int       `json:"monitor_port"`
	Tags           []string   `json:"tags"`
}

func (m *member) sameTarget(other *member) bool {
	return m.Address == other.Address && m.Port == other.Port
}

// add reports false if another member has the address and port.
func (p *pool) add(m *member) bool {
	if slices.ContainsFunc(p.members, m.sameTarget) {
		return false
	}
	if m.Weight == nil {
		m.Weight = new(1)
	}
	if m.Enabled == nil {
		m.Enabled = new(true)
	}
	p.members, p.Members = append(p.members, m), append(p.Members, ref{m.ID})
	return true
}

// begin starts a change of the pool's members.
func (p *pool) begin(step time.Duration, finish func()) {
	const stamp = "2006-01-02T15:04:05"
	p.Updated = time.Now().UTC().Format(stamp)
	p.balancer.begin("PENDING_UPDATE", step, func() {
		finish()
		p.Updated = p.balancer.due.UTC().Format(stamp)
	})
}

func (p *pool) remove(id string) {
	p.members.remove(id)
	p.Members = slices.DeleteFunc(p.Members, func(r ref) bool { return r.ID == id })
}

func (n *Network) createMember(r *http.Request, p *pool) reply {
	return accepting("member", func(_ *http.Request, given member) reply {
		if given.SubnetID != "" && n.subnets.get(given.SubnetID) == nil {
			return notFound("Subnet", given.SubnetID)
		}
		if p.balancer.Status != active {
			return immutable("Pool", p.ID)
		}
		given.named, given.Status = n.name(given.Name), "PENDING_CREATE"
		if !p.add(&given) {
			return refuse(http.StatusConflict, "", "Another member on this pool is already using ip %s on protocol_port %d", given.Address, given.Port)
		}
		p.begin(n.step, func() {
			given.Status = active
			if n.failMembers {
				given.Status = "ERROR"
			}
		})
		return reply{http.StatusCreated, object{"member": given}}
	})(r)
}

func showMember(r *http.Request, p *pool) reply {
	return with(&p.members, "Member", show[*member]("member"))(asMember(r))
}

// deleteMember answers 204 at once, and lists the member until the change is done.
func (n *Network) deleteMember(r *http.Request, p *pool) reply {
	return with(&p.members, "Member", func(_ *http.Request, m *member) reply {
		if p.balancer.Status != active {
			return immutable("Pool", p.ID)
		}
		m.Status = "PENDING_DELETE"
		p.begin(n.step, func() { p.remove(m.ID) })
		return noContent
	})(asMember(r))
}

// asMember makes the member the resource that the path names.
func asMember(r *http.Request) *http.Request {
	r.SetPathValue("id", r.PathValue("member"))
	return r
}

// replaceMembers is the batch update. It keeps a member that has a listed
// address and port, and drops any member that is not listed.
func (n *Network) replaceMembers(r *http.Request, p *pool) reply {
	return accepting("members", func(_ *http.Request, listed []*member) reply {
		if p.balancer.Status != active {
			return immutable("Pool", p.ID)
		}
		var kept []*member
		for _, given := range listed {
			given.named, given.Status = n.name(given.Name), "PENDING_CREATE"
			p.add(given)
			stored := p.members[slices.IndexFunc(p.members, given.sameTarget)]
			stored.Name = given.Name
			kept = append(kept, stored)
		}
		var dropped []string
		for _, m := range p.members {
			if !slices.Contains(kept, m) {
				m.Status, dropped = "PENDING_DELETE", append(dropped, m.ID)
			}
		}
		p.begin(n.step, func() {
			for _, m := range kept {
				m.Status = active
			}
			for _, id := range dropped {
				p.remove(id)
			}
		})
		return reply{status: http.StatusAccepted}
	})(r)
}
