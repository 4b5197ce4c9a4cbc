package linode

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// tagPrefix begins the tag that carries a new pool's name. It is how a
// creation whose reply was lost is recognised.
const tagPrefix = "tidyscale-"

// oneNodePools is the group of a Linode type. Each member is a pool of one
// node, so growing creates a pool and shrinking deletes one.
type oneNodePools struct {
	*Types
	linodeType string
	places     map[int]*place
	// doubted holds when each name's creation ended in an unknown outcome.
	doubted map[string]time.Time
}

// place is a pool that is in the group, or whose Linode has yet to go.
type place struct {
	key    string
	roster *roster
	// members are those of the latest read.
	members []nodegroups.Member
}

func (g *oneNodePools) NewName() string { return tagPrefix + strings.ToLower(rand.Text()[:12]) }

func (g *oneNodePools) Observe(ctx context.Context) (nodegroups.Observation, error) {
	pools, err := g.survey(ctx)
	if err != nil {
		return nodegroups.Observation{}, err
	}
	var observation nodegroups.Observation
	for _, id := range slices.Sorted(maps.Keys(g.places)) {
		observation.Members = append(observation.Members, g.places[id].keyed()...)
	}
	for _, pool := range pools {
		if pool.Type == g.linodeType && g.candidate(pool) && pool.Autoscaler.Enabled {
			observation.Warnings = append(observation.Warnings, contested(pool.ID))
		}
	}
	return observation, nil
}

// keyed gives the pool's key to its one node. While LKE replaces that node
// there are two, and the other keeps its node id.
func (p *place) keyed() []nodegroups.Member {
	members := slices.Clone(p.members)
	members[0].Key = p.key
	return members
}

// survey brings places up to date, and returns all of the cluster's pools.
func (g *oneNodePools) survey(ctx context.Context) ([]linodego.LKENodePool, error) {
	pools, err := g.Cluster.pools(ctx)
	if err != nil {
		return nil, err
	}
	current := map[int]linodego.LKENodePool{}
	for _, pool := range pools {
		if !g.holds(pool) {
			delete(g.places, pool.ID)
			continue
		}
		current[pool.ID] = pool
		if g.places[pool.ID] == nil {
			g.places[pool.ID] = &place{key: g.keyFor(pool), roster: newRoster(g.Cluster)}
		}
	}
	account := g.Cluster.account(ctx)
	for id, place := range g.places {
		// A deleted pool reads as an empty one, whose Linode may linger.
		pool := current[id]
		members, err := place.roster.members(ctx, &pool, account)
		if err != nil {
			return nil, err
		}
		if size(members) < pool.Count {
			members = slices.Insert(members, 0, nodegroups.Member{State: nodegroups.Creating})
		}
		place.members = members
		if len(members) == 0 {
			delete(g.places, id)
		}
	}
	return pools, nil
}

func (g *oneNodePools) holds(pool linodego.LKENodePool) bool {
	return pool.Type == g.linodeType && g.takes(pool)
}

// keyFor returns the name in the pool's tag. Nothing keeps a tag from being
// copied, so a pool whose name is taken goes by its id, like an untagged one.
func (g *oneNodePools) keyFor(pool linodego.LKENodePool) string {
	for _, tag := range pool.Tags {
		if _, taken := g.placeOf(tag); strings.HasPrefix(tag, tagPrefix) && taken == nil {
			return tag
		}
	}
	return "pool-" + strconv.Itoa(pool.ID)
}

func (g *oneNodePools) placeOf(key string) (int, *place) {
	for id, place := range g.places {
		if place.key == key {
			return id, place
		}
	}
	return 0, nil
}

func (g *oneNodePools) Apply(ctx context.Context, change nodegroups.Change) error {
	pools, err := g.survey(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(g.doubted, func(_ string, at time.Time) bool { return time.Since(at) >= g.Settle })
	next := g.next(pools)
	options := linodego.LKENodePoolCreateOptions{Count: 1, Type: next.Type, Disks: next.Disks}
	if len(change.Create) > 0 {
		options, err = g.Cluster.newPool(ctx, options)
		if err != nil {
			return err
		}
	}
	failed := nodegroups.Partial{}
	for _, name := range change.Create {
		if err := g.create(ctx, name, options, pools); err != nil {
			failed[name] = err
		}
	}
	for _, victim := range change.Delete {
		if err := g.delete(ctx, victim, pools); err != nil {
			failed[victim.Key] = err
		}
	}
	return partial(failed)
}

func (g *oneNodePools) create(ctx context.Context, name string, options linodego.LKENodePoolCreateOptions, pools []linodego.LKENodePool) error {
	if slices.ContainsFunc(pools, func(pool linodego.LKENodePool) bool { return slices.Contains(pool.Tags, name) }) {
		return nil
	}
	// LKE would not refuse a second pool with this tag.
	if _, ok := g.doubted[name]; ok {
		return fault.Errorf(fault.TryLater, "an earlier request for pool %s may still take effect", name)
	}
	options.Tags = []string{name}
	err := g.Cluster.client.CreatePool(ctx, g.Cluster.id, options)
	if fault.Is(err, fault.OutcomeUnknown) {
		g.doubted[name] = time.Now()
	}
	return misnamed(err, "cluster id")
}

func (g *oneNodePools) delete(ctx context.Context, victim nodegroups.Member, pools []linodego.LKENodePool) error {
	id, place := g.placeOf(victim.Key)
	if place == nil {
		return g.absent(victim, pools)
	}
	switch size(place.members) {
	case 0:
		return nil
	case 1:
	default:
		return fault.Errorf(fault.TryLater, "pool %d has a second node at present, which would go with it", id)
	}
	if err := sameMachine(victim, place.members[0]); err != nil {
		return err
	}
	if err := g.Cluster.client.DeletePool(ctx, g.Cluster.id, id); !fault.Is(err, fault.NotFound) {
		return err
	}
	return nil
}

// absent tells a victim that is gone from one whose pool has left the group.
func (g *oneNodePools) absent(victim nodegroups.Member, pools []linodego.LKENodePool) error {
	for _, pool := range pools {
		if slices.ContainsFunc(pool.Linodes, func(n linodego.LKENodePoolLinode) bool { return strconv.Itoa(n.InstanceID) == victim.ID }) {
			return fault.Errorf(fault.Permanent, "%s is not deleted: its pool %d is no longer a one-node pool of group %s", victim.Machine, pool.ID, g.linodeType)
		}
	}
	return nil
}

// next describes the pool that growing would create. As with the built-in
// provider, it takes after the group's first pool in its disks alone.
func (g *oneNodePools) next(pools []linodego.LKENodePool) *linodego.LKENodePool {
	next := &linodego.LKENodePool{Type: g.linodeType}
	if i := slices.IndexFunc(pools, g.holds); i >= 0 {
		next.Disks = pools[i].Disks
	}
	return next
}

func (g *oneNodePools) Template(ctx context.Context) (nodegroups.Template, error) {
	pools, err := g.Cluster.pools(ctx)
	if err != nil {
		return nodegroups.Template{}, err
	}
	return g.Cluster.template(ctx, g.next(pools))
}
