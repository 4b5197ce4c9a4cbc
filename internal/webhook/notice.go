package webhook

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/tidyscale/tidyscale/cleanup"
)

// kind is the type field of a notice.
type kind string

const (
	deleting kind = "machine.deleting"
	deleted  kind = "machine.deleted"
	kept     kind = "machine.kept"
)

// notice is the documented payload. It has types of its own so that a change
// to the journal's can't change what receivers get.
type notice struct {
	Type kind `json:"type"`
	// Timestamp is when the departure began, so a retry has the same one.
	Timestamp time.Time `json:"timestamp"`
	Data      subject   `json:"data"`
}

type subject struct {
	// Departure is the same in all notices of one departure.
	Departure string       `json:"departure"`
	Cloud     string       `json:"cloud"`
	Group     string       `json:"group,omitempty"`
	Machine   machineFacts `json:"machine"`
	Node      *nodeFacts   `json:"node,omitempty"`
}

type machineFacts struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Addresses []address `json:"addresses,omitempty"`
}

type address struct {
	Network string     `json:"network,omitempty"`
	IP      netip.Addr `json:"ip"`
}

type nodeFacts struct {
	Name        string         `json:"name"`
	UID         string         `json:"uid,omitempty"`
	ProviderID  string         `json:"providerID,omitempty"`
	InternalIPs []netip.Addr   `json:"internalIPs,omitempty"`
	ExternalIPs []netip.Addr   `json:"externalIPs,omitempty"`
	PodCIDRs    []netip.Prefix `json:"podCIDRs,omitempty"`
}

func newNotice(k kind, cloud string, d cleanup.Departure) notice {
	// Began tells a second attempt to delete a machine from one that was called off.
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", cloud, d.Machine.ID, d.Began.UnixNano()))
	data := subject{
		Departure: hex.EncodeToString(digest[:12]),
		Cloud:     cloud,
		Group:     d.Group,
		Machine:   machineFacts{ID: d.Machine.ID, Name: d.Machine.Name},
	}
	for _, a := range d.Machine.Addresses {
		data.Machine.Addresses = append(data.Machine.Addresses, address{Network: a.Network, IP: a.IP})
	}
	if n := d.Node; n != nil {
		data.Node = &nodeFacts{
			Name: n.Name, UID: n.UID, ProviderID: n.ProviderID,
			InternalIPs: n.InternalIPs, ExternalIPs: n.ExternalIPs, PodCIDRs: n.PodCIDRs,
		}
	}
	return notice{Type: k, Timestamp: d.Began.UTC(), Data: data}
}

// id is what a receiver drops duplicates by. It may hold no full stop, which
// separates the parts of what is signed.
func (n notice) id() string {
	return "msg_" + n.Data.Departure + "_" + strings.TrimPrefix(string(n.Type), "machine.")
}

// noticeDetail is where a Leftover carries its notice.
const noticeDetail = "notice"

func (n notice) leftover() (cleanup.Leftover, error) {
	body, err := json.Marshal(n)
	if err != nil {
		return cleanup.Leftover{}, fmt.Errorf("encoding the %s notice: %w", n.Type, err)
	}
	return cleanup.Leftover{
		MachineID: n.Data.Machine.ID,
		Key:       n.id(),
		What:      fmt.Sprintf("pending %s notice for machine %s", n.Type, n.Data.Machine.ID),
		Detail:    map[string]string{noticeDetail: string(body)},
	}, nil
}

func noticeIn(l cleanup.Leftover) (notice, error) {
	var n notice
	err := json.Unmarshal([]byte(l.Detail[noticeDetail]), &n)
	knownType := n.Type == deleting || n.Type == deleted
	if err != nil || !knownType {
		return notice{}, fmt.Errorf("the record of %s holds no notice", l.What)
	}
	return n, nil
}
