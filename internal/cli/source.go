package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/config"
)

// source is the flags that say where the configuration comes from.
type source struct {
	file     string
	provider string
	inTree   cloudprovider.InTree
	podCIDRs []string
}

func (s *source) register(cmd *cobra.Command, getenv func(string) string) {
	cmd.Flags().StringVar(&s.file, "config", "", "the configuration `file`")
	s.registerInTree(cmd, getenv)
}

// registerInTree spells and splits the flags as the autoscaler does: a comma in
// one value doesn't make two.
func (s *source) registerInTree(cmd *cobra.Command, getenv func(string) string) {
	s.inTree.Getenv = getenv
	flags := cmd.Flags()
	flags.StringVar(&s.provider, "cloud-provider", "", "use the settings of the autoscaler's built-in `provider`: "+strings.Join(config.Providers(), ", "))
	flags.StringArrayVar(&s.inTree.Nodes, "nodes", nil, "a node `group`, as min:max:type:location:name for hetzner or min:max:name for magnum; repeatable")
	flags.StringArrayVar(&s.inTree.AutoDiscovery, "node-group-auto-discovery", nil, "a `rule` that picks node groups, as magnum:role=a,b; repeatable")
	flags.StringVar(&s.inTree.CloudConfig, "cloud-config", "", "the built-in provider's INI `file`, for magnum and linode")
	flags.StringVar(&s.inTree.ClusterName, "cluster-name", "", "the Magnum cluster's `name` or UUID")
	flags.StringSliceVar(&s.podCIDRs, "pod-cidr", nil, "a pod `range` of the cluster, inside which dead routes may be removed; repeatable")
}

func (s *source) given() bool { return s.file != "" || s.usesInTree() }

func (s *source) usesInTree() bool {
	namesCloud := s.provider != "" || s.inTree.CloudConfig != "" || s.inTree.ClusterName != ""
	namesGroups := len(s.inTree.Nodes) > 0 || len(s.inTree.AutoDiscovery) > 0
	return namesCloud || namesGroups
}

func (s *source) load() (*config.Config, error) {
	loaded, err := s.read()
	if err != nil {
		return nil, err
	}
	for _, text := range s.podCIDRs {
		cidr, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("--pod-cidr: %q is not an address range such as 10.42.0.0/16", text)
		}
		if err := config.CheckPodCIDR(cidr); err != nil {
			return nil, fmt.Errorf("--pod-cidr: %w", err)
		}
		if !slices.Contains(loaded.PodCIDRs, cidr) {
			loaded.PodCIDRs = append(loaded.PodCIDRs, cidr)
		}
	}
	return loaded, nil
}

func (s *source) read() (*config.Config, error) {
	switch {
	case s.file != "" && s.usesInTree():
		return nil, errors.New("give either --config or the built-in provider's flags, not both; `tidyscale config migrate` turns those flags into a file")
	case s.file != "":
		return config.Load(s.file)
	case s.provider != "":
		return config.FromInTree(s.provider, s.inTree)
	}
	return nil, fmt.Errorf("give --config FILE, or --cloud-provider=%s with that provider's settings", strings.Join(config.Providers(), "|"))
}
