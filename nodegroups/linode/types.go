package linode

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/nodegroups"
)

// Types is a [nodegroups.Source] with a group for each Linode type that the
// cluster has one-node pools of. The type is the group's id.
type Types struct {
	Cluster *Cluster
	// Exclude holds the ids of pools that belong to no such group.
	Exclude []int
	// Always holds the types that are groups even without a pool.
	Always []string
	// Settle is how long a creation with an unknown outcome may take to show.
	Settle time.Duration
	// Spec gives a type's group its settings.
	Spec func(linodeType string, driver nodegroups.Driver) (nodegroups.Spec, error)

	mu sync.Mutex
	// seen outlasts a type's last pool, whose deletion has yet to be finished.
	// A restart forgets it, and cleanup then finishes the deletion as abandoned.
	seen map[string]bool
}

// Groups implements [nodegroups.Source].
func (t *Types) Groups(ctx context.Context) ([]nodegroups.Spec, error) {
	pools, listErr := t.Cluster.pools(ctx)
	var specs []nodegroups.Spec
	for _, linodeType := range t.learn(pools) {
		spec, err := t.Spec(linodeType, &oneNodePools{Types: t, linodeType: linodeType, places: map[int]*place{}, doubted: map[string]time.Time{}})
		if err != nil {
			return specs, err
		}
		specs = append(specs, spec)
	}
	return specs, listErr
}

func (t *Types) learn(pools []linodego.LKENodePool) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen = map[string]bool{}
	}
	for _, linodeType := range t.Always {
		t.seen[linodeType] = true
	}
	for _, pool := range pools {
		if t.takes(pool) {
			t.seen[pool.Type] = true
		}
	}
	return slices.Sorted(maps.Keys(t.seen))
}

func (t *Types) candidate(pool linodego.LKENodePool) bool {
	return pool.Count == 1 && !slices.Contains(t.Exclude, pool.ID)
}

func (t *Types) takes(pool linodego.LKENodePool) bool {
	return t.candidate(pool) && !pool.Autoscaler.Enabled
}
