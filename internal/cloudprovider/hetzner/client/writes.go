package hetznerclient

import (
	"context"
	"net/netip"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
)

// Create orders a server. After an unknown outcome, the next [Inventory.All]
// looks for its name.
func (v *Inventory) Create(ctx context.Context, opts hcloud.ServerCreateOpts) error {
	result, _, err := v.api.Server.Create(ctx, opts)
	if err == nil && result.Server.ID == 0 {
		err = errEmptyReply
	}
	if err != nil {
		err = writeError(err, "creating server "+opts.Name)
		if fault.Is(err, fault.OutcomeUnknown) {
			v.records.doubt(opts.Name, true)
		}
		return err
	}
	v.records.saw(v.records.now(), result.Server)
	v.begin(result.Server.ID, Building, append([]*hcloud.Action{result.Action}, result.NextActions...)...)
	return nil
}

// Attach gives a server an address in a network, from subnet if that is valid.
func (v *Inventory) Attach(ctx context.Context, s Server, network *hcloud.Network, subnet netip.Prefix) error {
	opts := hcloud.ServerAttachToNetworkOpts{Network: network}
	if subnet.IsValid() {
		opts.IPRange = IPNet(subnet)
	}
	action, _, err := v.api.Server.AttachToNetwork(ctx, &hcloud.Server{ID: s.ID}, opts)
	if hcloud.IsError(err, hcloud.ErrorCodeServerAlreadyAttached) {
		v.records.change(s.ID, v.records.distrust)
		return nil
	}
	return v.built(s, action, writeError(err, "attaching server "+s.Name+" to network "+network.Name))
}

// PowerOn starts a server.
func (v *Inventory) PowerOn(ctx context.Context, s Server) error {
	action, _, err := v.api.Server.Poweron(ctx, &hcloud.Server{ID: s.ID})
	return v.built(s, action, writeError(err, "starting server "+s.Name))
}

// built records the reply to a later step in making a server.
func (v *Inventory) built(s Server, action *hcloud.Action, err error) error {
	if err == nil {
		v.begin(s.ID, Building, action)
		return nil
	}
	v.records.change(s.ID, func(r *record) {
		v.records.distrust(r)
		if class := fault.ClassOf(err); class != fault.TryLater && class != fault.OutcomeUnknown {
			r.Failure = err
		}
	})
	return err
}

// Delete orders a server's deletion. One that is already gone leaves the records.
func (v *Inventory) Delete(ctx context.Context, s Server) error {
	if _, gone := v.records.lookUp(s.ID); !gone {
		result, _, err := v.api.Server.DeleteWithResult(ctx, &hcloud.Server{ID: s.ID})
		if err == nil {
			v.begin(s.ID, Deleting, result.Action)
			return nil
		}
		if !hcloud.IsError(err, hcloud.ErrorCodeNotFound) {
			v.records.change(s.ID, v.records.distrust)
			return writeError(err, "deleting server "+s.Name)
		}
	}
	v.records.change(s.ID, func(r *record) { r.Work = Deleting })
	v.records.gone(s.ID)
	return nil
}

func (v *Inventory) begin(id int64, work Work, actions ...*hcloud.Action) {
	var followed []*action
	for _, raw := range actions {
		after, _ := v.actions.expect(raw.Command)
		followed = append(followed, v.actions.follow(raw, work, after))
	}
	v.records.change(id, func(r *record) { r.Work, r.actions, r.reread = work, followed, time.Time{} })
}
