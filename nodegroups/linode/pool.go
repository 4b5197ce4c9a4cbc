package linode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// pool is a group that is one LKE pool. It grows by count and shrinks only by
// naming nodes, because Linode chooses the victims of a lower count.
type pool struct {
	cluster *Cluster
	id      int
	roster  *roster
	// unnamed is how many nodes the pool counts and has not named, and
	// awaited is when that number last rose.
	unnamed int
	awaited time.Time
	// overfull is since when the pool has had more nodes than it counts.
	overfull time.Time
}

// namingPatience is how long LKE may take to name a node that it counts. It
// usually takes a minute at most, and gives no word if it never will.
const namingPatience = 10 * time.Minute

// Pool returns the driver of one pool.
func (c *Cluster) Pool(id int) nodegroups.Driver {
	return &pool{cluster: c, id: id, roster: newRoster(c)}
}

func (p *pool) Observe(ctx context.Context) (nodegroups.Observation, error) {
	current, members, err := p.survey(ctx)
	if err != nil {
		return nodegroups.Observation{}, err
	}
	observation := nodegroups.Observation{Members: members, Busy: p.resizing(current, members)}
	if p.unnamed > 0 && !observation.Busy {
		observation.Trouble = p.shortfall(current)
		observation.Warnings = []string{observation.Trouble}
	}
	// Which of them are leaving can't be told, so the pool stays busy.
	if !p.overfull.IsZero() && time.Since(p.overfull) >= namingPatience {
		observation.Warnings = []string{fmt.Sprintf("pool %d lists %d nodes for a count of %d, and takes no change until LKE has removed the rest", p.id, size(members), current.Count)}
	}
	return observation, nil
}

// resizing reports whether the pool's list has yet to catch up with its count.
func (p *pool) resizing(current *linodego.LKENodePool, members []nodegroups.Member) bool {
	shrinking := size(members) > current.Count
	growing := p.unnamed > 0 && time.Since(p.awaited) < namingPatience
	return shrinking || growing
}

// shortfall describes nodes that stay in the count. They have no id to delete
// them by, and with a lower count Linode might remove working nodes instead.
func (p *pool) shortfall(current *linodego.LKENodePool) string {
	return fmt.Sprintf("pool %d has a count of %d, and LKE has not made %d of those nodes: check the account's limits", p.id, current.Count, p.unnamed)
}

func (p *pool) Apply(ctx context.Context, change nodegroups.Change) error {
	current, members, err := p.survey(ctx)
	if err != nil {
		return err
	}
	if p.resizing(current, members) || size(members) != change.From {
		return fault.Errorf(fault.TryLater, "pool %d no longer has %d nodes", p.id, change.From)
	}
	switch {
	case len(change.Delete) > 0:
		return p.shrink(ctx, current, members, change.Delete)
	case change.Size > current.Count:
		return misnamed(p.cluster.client.GrowPool(ctx, p.cluster.id, p.id, change.Size), "pool id")
	case change.Size > change.From:
		return fault.Errorf(fault.OutOfResources, "%s", p.shortfall(current))
	case change.Size < change.From:
		return fault.Errorf(fault.Permanent, "pool %d shrinks only by naming nodes", p.id)
	}
	return nil
}

func (p *pool) shrink(ctx context.Context, current *linodego.LKENodePool, members, victims []nodegroups.Member) error {
	failed := nodegroups.Partial{}
	left := current.Count
	for _, victim := range victims {
		member := find(members, victim.Key)
		if member == nil || member.State == nodegroups.Deleting {
			continue
		}
		err := sameMachine(victim, *member)
		if err == nil {
			err = p.deleteNode(ctx, current, *member, left)
		}
		if err != nil {
			failed[victim.Key] = err
		}
		if err == nil || fault.Is(err, fault.OutcomeUnknown) {
			left--
		}
	}
	return partial(failed)
}

func (p *pool) deleteNode(ctx context.Context, current *linodego.LKENodePool, member nodegroups.Member, left int) error {
	if !slices.ContainsFunc(current.Linodes, func(n linodego.LKENodePoolLinode) bool { return n.ID == member.Key }) {
		return fault.Errorf(fault.TryLater, "pool %d does not list node %s at present, and only a listed node can be named", p.id, member.Key)
	}
	if left <= 1 {
		allowed, err := p.cluster.CanEmptyPools(ctx)
		if err != nil {
			return err
		}
		if !allowed {
			return fault.Errorf(fault.Permanent, "%s is the last node of pool %d, which LKE keeps at one or more: set the group's min to 1", member.Name, p.id)
		}
	}
	err := p.cluster.client.DeleteNode(ctx, p.cluster.id, member.Key)
	if fault.Is(err, fault.NotFound) {
		// It was listed a moment ago. The next read tells what became of it.
		return fault.Wrap(fault.TryLater, fault.Code(err), err)
	}
	if err == nil {
		p.roster.dismiss(member)
	}
	return err
}

func (p *pool) Template(ctx context.Context) (nodegroups.Template, error) {
	current, err := p.read(ctx)
	if err != nil {
		return nodegroups.Template{}, err
	}
	return p.cluster.template(ctx, current)
}

func (p *pool) read(ctx context.Context) (*linodego.LKENodePool, error) {
	current, err := p.cluster.client.Pool(ctx, p.cluster.id, p.id)
	return current, misnamed(err, "cluster and pool ids")
}

func (p *pool) survey(ctx context.Context) (*linodego.LKENodePool, []nodegroups.Member, error) {
	current, err := p.read(ctx)
	if err != nil {
		return nil, nil, err
	}
	if current.Autoscaler.Enabled {
		return nil, nil, fault.Errorf(fault.Permanent, "%s", contested(p.id))
	}
	members, err := p.roster.members(ctx, current, p.cluster.account(ctx))
	if err != nil {
		return nil, nil, err
	}
	unnamed := max(current.Count-size(members), 0)
	if unnamed > p.unnamed {
		p.awaited = time.Now()
	}
	p.unnamed = unnamed
	if size(members) <= current.Count {
		p.overfull = time.Time{}
	} else if p.overfull.IsZero() {
		p.overfull = time.Now()
	}
	return current, members, nil
}

func contested(pool int) string {
	return fmt.Sprintf("pool %d has LKE's own autoscaler on, and two would undo each other's work: turn it off for this pool", pool)
}

// partial keeps an empty map from becoming an error.
func partial(failed nodegroups.Partial) error {
	if len(failed) == 0 {
		return nil
	}
	return failed
}
