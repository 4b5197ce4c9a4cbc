package cleanup

import (
	"context"

	"github.com/tidyscale/tidyscale/internal/machine"
)

// nodeHook deletes the Node object of a machine that tidyscale deleted, which
// is otherwise the cloud controller manager's job.
type nodeHook struct{ cluster Cluster }

func (nodeHook) Name() string { return NodeHook }

func (h nodeHook) Find(_ context.Context, survey Survey) ([]Leftover, error) {
	if survey.Step == Before {
		return nil, nil
	}
	nodes, err := h.cluster.Nodes()
	if err != nil {
		return nil, err
	}
	var found []Leftover
	for _, d := range survey.Departures {
		if d.Group != "" && d.registered(nodes) {
			found = append(found, Leftover{
				MachineID: d.Machine.ID, Key: d.Node.UID, What: "Node object " + d.Node.Name,
				Detail: map[string]string{"name": d.Node.Name},
			})
		}
	}
	return found, nil
}

func (h nodeHook) Remove(ctx context.Context, l Leftover) error {
	return h.cluster.DeleteNode(ctx, &machine.Node{Name: l.Detail["name"], UID: l.Key})
}
