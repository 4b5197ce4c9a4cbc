package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/account"
	"github.com/tidyscale/tidyscale/internal/daemon"
	"github.com/tidyscale/tidyscale/internal/engine"
	"github.com/tidyscale/tidyscale/internal/kube"
)

func environment(getenv func(string) string, log *slog.Logger) account.Env {
	return account.Env{Getenv: getenv, Log: log, UserAgent: userAgent()}
}

func userAgent() string { return "tidyscale/" + thisBuild().Version }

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
	if errors.Is(err, kube.ErrNoCluster) {
		return nil, nil
	}
	if err == nil {
		kube.RouteLogs(log)
	}
	return client, err
}

// session is the clouds and the cluster, opened for one command that keeps no
// journal and takes no Lease.
type session struct {
	*daemon.Parts
	// client and cluster are nil without Kubernetes.
	client  *kube.Client
	cluster engine.Cluster
	// clusterErr is why the Nodes could not be read.
	clusterErr error
	close      func()
}

const syncTimeout = 30 * time.Second

func openSession(cmd *cobra.Command, from *source, where *clusterFlags) (*session, error) {
	loaded, err := from.load()
	if err != nil {
		return nil, err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := &session{close: func() {}}
	if s.Parts, err = daemon.Open(loaded, environment(from.inTree.Getenv, log), nil); err != nil {
		return nil, err
	}
	if s.client, err = where.connect(log); err != nil {
		return nil, err
	}
	if s.client != nil {
		s.watch(cmd.Context())
	}
	return s, nil
}

func (s *session) watch(ctx context.Context) {
	cluster := s.client.Cluster(s.NodeAnnotations())
	watching, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cluster.Watch(watching)
	}()
	s.cluster, s.close = cluster, func() { stop(); <-stopped }
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	if err := cluster.Synced(ctx); err != nil {
		s.clusterErr = fmt.Errorf("reading the cluster's Nodes: %w", err)
	}
}
