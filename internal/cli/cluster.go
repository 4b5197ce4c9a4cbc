package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/kube"
)

// clusterFlags say where Kubernetes is.
type clusterFlags struct{ config kube.Config }

func (c *clusterFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.config.Kubeconfig, "kubeconfig", "", "a kubeconfig `file`; without one, the pod's service account, and never $KUBECONFIG or ~/.kube/config")
}

// registerState adds the flags that say where the Lease and the journal are.
func (c *clusterFlags) registerState(cmd *cobra.Command, stateDir *string) {
	flags := cmd.Flags()
	flags.StringVar(&c.config.Namespace, "namespace", "", "the `namespace` of the Lease and the journal; without one, the pod's or the kubeconfig's, else kube-system")
	flags.StringVar(&c.config.Instance, "name", kube.DefaultInstance, "the `name` of the Lease, and the prefix of the journal's ConfigMaps")
	flags.StringVar(stateDir, "state-dir", "", "keep the journal in this `directory` and not in ConfigMaps; required without Kubernetes")
}

// connect returns nil if there is no Kubernetes.
func (c *clusterFlags) connect(log *slog.Logger) (*kube.Client, error) {
	config := c.config
	config.UserAgent, config.Log = userAgent(), log
	client, err := kube.Connect(config)
	switch {
	case errors.Is(err, kube.ErrNoCluster):
		return nil, nil
	case err != nil:
		return nil, err
	}
	kube.RouteLogs(log)
	return client, nil
}
