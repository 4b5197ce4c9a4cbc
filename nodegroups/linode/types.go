package linode

import (
	"context"
	"slices"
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
}

// Groups implements [nodegroups.Source].
func (t *Types) Groups(ctx context.Context) ([]nodegroups.Spec, error) {
	pools, listErr := t.Cluster.pools(ctx)
	types := slices.Clone(t.Always)
	for _, pool := range pools {
		if t.takes(pool) {
			types = append(types, pool.Type)
		}
	}
	slices.Sort(types)
	var specs []nodegroups.Spec
	for _, linodeType := range slices.Compact(types) {
		spec, err := t.Recall(linodeType)
		if err != nil {
			return specs, err
		}
		specs = append(specs, spec)
	}
	return specs, listErr
}

// Recall implements [nodegroups.Recaller].
func (t *Types) Recall(linodeType string) (nodegroups.Spec, error) {
	spec, err := t.Spec(linodeType, &oneNodePools{Types: t, linodeType: linodeType, places: map[int]*place{}, doubted: map[string]time.Time{}})
	spec.Fleeting = true
	return spec, err
}

func (t *Types) candidate(pool linodego.LKENodePool) bool {
	return pool.Count == 1 && !slices.Contains(t.Exclude, pool.ID)
}

func (t *Types) takes(pool linodego.LKENodePool) bool {
	return t.candidate(pool) && !pool.Autoscaler.Enabled
}
