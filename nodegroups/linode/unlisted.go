package linode

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/linode/linodego"

	"github.com/tidyscale/tidyscale/internal/cloudapi/fault"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// account reads what a pool's own record doesn't say.
type account struct {
	instances func() ([]linodego.Instance, error)
	pools     func() ([]linodego.LKENodePool, error)
}

// unlisted finds, among the account's Linodes, the nodes that the pool counts
// and doesn't list.
func (r *roster) unlisted(pool *linodego.LKENodePool, account account) ([]linodego.LKENodePoolLinode, error) {
	all, err := account.instances()
	if err != nil {
		return nil, err
	}
	var nodes []linodego.LKENodePoolLinode
	poolPrefix := fmt.Sprintf("%s%d-", r.cluster.namePrefix(), pool.ID)
	for _, instance := range all {
		node := linodego.LKENodePoolLinode{ID: strings.TrimPrefix(instance.Label, r.cluster.namePrefix()), InstanceID: instance.ID}
		before, seen := r.known[instance.ID]
		if seen {
			node.ID = before.Key
		} else if instance.LKEClusterID != r.cluster.id || !strings.HasPrefix(instance.Label, poolPrefix) {
			continue
		}
		listed := slices.ContainsFunc(pool.Linodes, func(n linodego.LKENodePoolLinode) bool { return n.InstanceID == instance.ID || n.ID == node.ID })
		if listed || before.State == nodegroups.Deleting || instance.Status == linodego.InstanceDeleting {
			continue
		}
		if instance.Status == linodego.InstanceRunning {
			node.Status = linodego.LKELinodeReady
		}
		nodes = append(nodes, node)
	}
	if len(pool.Linodes)+len(nodes) > pool.Count {
		return nil, fault.Errorf(fault.TryLater, "pool %d lists %d of its %d nodes, and %d Linodes could be the rest", pool.ID, len(pool.Linodes), pool.Count, len(nodes))
	}
	if len(pool.Linodes)+len(nodes) < pool.Count && !r.complete {
		return nodes, r.checkLabelled(pool, all, account)
	}
	return nodes, nil
}

// namedByPoolID matches the label of a Linode whose pool has no label of its own.
var namedByPoolID = regexp.MustCompile(`^lke\d+-\d+-`)

// checkLabelled fails while a Linode of the cluster may be one of a pool's missing nodes.
// A pool's label takes the place of its id in the Linodes' labels, and proves nothing: it
// can be changed, and older Linodes keep the old one. Leaving such a node out would make
// the pool look smaller than it is, and the autoscaler would buy it again.
func (r *roster) checkLabelled(pool *linodego.LKENodePool, all []linodego.Instance, account account) error {
	for _, instance := range all {
		_, known := r.known[instance.ID]
		going := instance.Status == linodego.InstanceDeleting || instance.Status == linodego.InstanceShuttingDown
		if known || going || instance.LKEClusterID != r.cluster.id || namedByPoolID.MatchString(instance.Label) {
			continue
		}
		pools, err := account.pools()
		if err != nil {
			return err
		}
		lists := func(other linodego.LKENodePool) bool {
			return slices.ContainsFunc(other.Linodes, func(n linodego.LKENodePoolLinode) bool { return n.InstanceID == instance.ID })
		}
		// The pool itself may list it by now, and the caller has not seen that.
		listedElsewhere := slices.ContainsFunc(pools, func(other linodego.LKENodePool) bool { return other.ID != pool.ID && lists(other) })
		if !listedElsewhere && !lists(*pool) {
			return fault.Errorf(fault.TryLater, "pool %d lists %d of its %d nodes, and Linode %s could be one of the rest", pool.ID, len(pool.Linodes), pool.Count, instance.Label)
		}
	}
	return nil
}
