package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/cloudprovider"
	"github.com/tidyscale/tidyscale/internal/daemon"
	"github.com/tidyscale/tidyscale/internal/daemon/engine"
	"github.com/tidyscale/tidyscale/internal/kube"
)

func environment(getenv func(string) string, log *slog.Logger) cloudprovider.Env {
	return cloudprovider.Env{Getenv: getenv, Log: log, UserAgent: userAgent()}
}

func userAgent() string { return "tidyscale/" + thisBuild().Version }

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
	s.Parts, err = daemon.Open(loaded, environment(from.inTree.Getenv, log), nil)
	if err != nil {
		return nil, err
	}
	s.client, err = where.connect(log)
	if err != nil {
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
