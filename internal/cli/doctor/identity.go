package doctor

import (
	"errors"
	"fmt"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/machine"
)

// checkIdentity ties the Nodes to one cloud's machines by the rules that a
// deletion follows, and returns the pairs that are beyond doubt.
func (e *exam) checkIdentity(naming machine.Naming, machines []machine.Machine) (hosts []cleanup.Host) {
	const check = "provider IDs"
	if len(e.nodes) == 0 {
		return nil
	}
	index := machine.NewIndex(naming)
	for _, m := range machines {
		index.Add(m)
	}
	var doubtful, unnamed, misnamed, stale []string
	for _, n := range e.nodes {
		match, err := index.Find(n.Node)
		_, parses := naming.Parse(n.ProviderID)
		_, errWithout := index.Find(&machine.Node{Name: n.Name, SystemUUID: n.SystemUUID})
		switch {
		case err == nil:
			hosts = append(hosts, cleanup.Host{Node: n.Node, Machine: machines[match.Position]})
			if n.ProviderID == "" {
				unnamed = append(unnamed, n.Name)
			}
		case errors.Is(err, machine.ErrAmbiguous):
			doubtful = append(doubtful, fmt.Sprintf("%s (%v)", n.Name, err))
		case errWithout == nil:
			misnamed = append(misnamed, fmt.Sprintf("%s (%s)", n.Name, n.ProviderID))
		case parses:
			stale = append(stale, fmt.Sprintf("%s (%s)", n.Name, n.ProviderID))
		}
	}
	defer e.otherwise(check, fmt.Sprintf("%d of %d Nodes run on this account's machines, and none is in doubt", len(hosts), len(e.nodes)))()
	const reregister = "A provider ID can't be edited: correct the kubelet's --provider-id, delete the Node and let it register again."
	if len(doubtful) > 0 {
		e.fail(check, "deleting would be refused for "+some(doubtful), reregister)
	}
	if len(misnamed) > 0 {
		e.fail(check, "a machine fits the name or SystemUUID, but not the provider ID, of "+some(misnamed), reregister)
	}
	if len(unnamed) > 0 {
		e.warn(check, "none is set on "+some(unnamed)+"; the autoscaler counts such a Node's machine as never registered",
			"Run the cloud controller manager, or start the kubelet with --provider-id.")
	}
	if len(stale) > 0 {
		e.warn(check, "this account has no machine for "+some(stale), "Delete those Nodes if their machines are gone. If not, check that the credentials are for the cluster's project.")
	}
	if len(hosts) == 0 {
		e.warn(check, "no Node runs on a machine of this account", "That is right if all its groups are empty. If not, check that the credentials and the kubeconfig are for the same cluster.")
	}
	return hosts
}
