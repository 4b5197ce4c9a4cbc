package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/internal/event"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// Some releases of OpenStack's CCM delete a Service's rules whenever they sync
// a change of the Nodes, but not when they sync a change of the Service. Both
// kinds of sync leave out a Node with the autoscaler's taint, and the first is
// skipped if it would hand the cloud the same Nodes as the last sync did.
//
// So if the Service is synced while the Node has the taint, the Node's deletion
// changes nothing, and the rules stay.

// leavers holds the UIDs of the Nodes that were leaving at a Service's last sync.
type leavers map[string]bool

// outdated reports whether a Node has begun to leave, or stays after all.
func (l leavers) outdated(nodes *machine.Nodes) bool {
	return slices.ContainsFunc(nodes.All(), func(n *machine.Node) bool { return n.Leaving() != l[n.UID] })
}

func leaversAmong(nodes *machine.Nodes) leavers {
	l := leavers{}
	for _, n := range nodes.All() {
		if n.Leaving() {
			l[n.UID] = true
		}
	}
	return l
}

// preventWipes has the CCM sync each affected Service when a Node starts or stops
// leaving, so that the Node's deletion wipes no rule. It runs beside the checks and
// reads nothing from the cloud, because it has to be done before the Node goes.
func (g *Guard) preventWipes(ctx context.Context) {
	if _, hasFirewall := g.cfg.Cloud.Balancers.(cleanup.Firewall); !hasFirewall || g.cfg.Settings.Mode != cleanup.Enforce {
		return
	}
	synced := map[types.UID]leavers{}
	var failures retry.State
	for {
		nodesChanged := g.cfg.Cluster.NodesChanged()
		var again <-chan time.Time
		if g.syncExposed(ctx, synced) {
			failures = retry.State{}
		} else {
			failures = failures.After("", time.Now(), time.Second, g.cfg.Settings.AlertInterval)
			again = time.After(time.Until(failures.NextTry))
		}
		select {
		case <-ctx.Done():
		case <-nodesChanged:
		case <-g.checked:
		case <-again:
		}
		if !retry.Wait(ctx, nodeBatch, nil) {
			return
		}
	}
}

// syncExposed asks for a sync of each Service that needs one, and reports
// whether none is left to ask for.
func (g *Guard) syncExposed(ctx context.Context, synced map[types.UID]leavers) (done bool) {
	r := g.latest.Load()
	maps.DeleteFunc(synced, func(uid types.UID, _ leavers) bool { return r.services[uid] == nil })
	nodes, err := g.cfg.Cluster.Nodes()
	if err != nil {
		return false
	}
	done = true
	for _, s := range r.subjects {
		if !s.NodeSyncWipesRules || !g.enforces(s) || !synced[s.Service.UID].outdated(nodes) {
			continue
		}
		err := g.requestSync(ctx, r, s.Service)
		switch {
		case err == nil:
			synced[s.Service.UID] = leaversAmong(nodes)
			g.emit(s.Service, event.BalancerNudged, "Asked the cloud controller manager to sync, because a scale-down has begun or been called off. "+
				"Otherwise some of its releases delete the Service's security-group rules when the Nodes change")
		case errors.Is(err, errWouldReturn):
			// That machine's Node has no taint, so its deletion wipes the rules anyway.
			done = false
		case errors.Is(err, errWouldDrop):
			// The sync follows once early detach or the deletion has taken that Node out.
			done = false
		case errors.Is(err, errOutdated):
			done = false
			g.schedule.checkWithin(gather)
		case ctx.Err() == nil:
			done = false
			g.warn(s.Service, event.BalancerFault, fmt.Sprintf("The Service's security-group rules may be deleted when a Node goes, because no sync can be asked for: %v", err))
		}
	}
	return done
}
