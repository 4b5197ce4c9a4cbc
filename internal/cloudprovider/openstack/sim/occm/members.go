package occm

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/tidyscale/tidyscale/internal/machine"
)

type member struct {
	ID       string     `json:"id,omitempty"`
	Name     string     `json:"name"`
	Address  netip.Addr `json:"address"`
	Port     int32      `json:"protocol_port"`
	SubnetID string     `json:"subnet_id,omitempty"`
}

func (m member) sameTarget(other member) bool {
	return m.Address == other.Address && m.Port == other.Port
}

func (b balancers) syncMembers(balancerID, poolID string, nodePort int32, nodes []*machine.Node) error {
	present, err := list[member](b.octavia, nil, "lbaas", "pools", poolID, "members")
	if err != nil {
		return err
	}
	wanted := []member{}
	for _, node := range nodes {
		// The real CCM logs a Node that has no address yet, and goes on without it.
		if len(node.InternalIPs) == 0 {
			continue
		}
		wanted = append(wanted, member{Name: node.Name, Address: node.InternalIPs[0], Port: nodePort, SubnetID: b.SubnetID})
	}
	path := "lbaas/pools/" + poolID + "/members"
	if b.Serial {
		return b.syncOneByOne(balancerID, path, present, wanted)
	}
	isMissing := func(w member) bool {
		return !slices.ContainsFunc(present, func(m member) bool { return m.sameTarget(w) && m.Name == w.Name })
	}
	if len(present) == len(wanted) && !slices.ContainsFunc(wanted, isMissing) {
		return nil
	}
	return b.awaitActive(balancerID, send(b.octavia, http.MethodPut, path, object{"members": wanted}, nil))
}

func (b balancers) syncOneByOne(balancerID, path string, present, wanted []member) error {
	for _, m := range wanted {
		if slices.ContainsFunc(present, m.sameTarget) {
			continue
		}
		m.Name, m.SubnetID = fmt.Sprintf("member_%s_%s_%d", m.Name, m.Address, m.Port), ""
		_, err := create(b.octavia, path, "member", m)
		if err := b.awaitActive(balancerID, err); err != nil {
			return err
		}
	}
	for _, m := range present {
		if slices.ContainsFunc(wanted, m.sameTarget) {
			continue
		}
		if err := b.awaitActive(balancerID, send(b.octavia, http.MethodDelete, path+"/"+m.ID, nil, nil)); err != nil {
			return err
		}
	}
	return nil
}
