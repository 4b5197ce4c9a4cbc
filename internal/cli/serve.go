package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/daemon"
	"github.com/tidyscale/tidyscale/server"
)

const (
	defaultListen        = "127.0.0.1:8086"
	defaultMetricsListen = "127.0.0.1:8087"
)

func serveCommand(getenv func(string) string) *cobra.Command {
	var (
		from    source
		where   clusterFlags
		logging logFlags
		options daemon.Options
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the provider",
		Long: `Answer cluster-autoscaler's externalgrpc calls, carry out the changes that it
asks for, and clean up after every machine that leaves the cluster.

The node groups come from --config, or from the unchanged flags and variables of
a built-in provider. With no groups, tidyscale only cleans up. On SIGTERM it
finishes the calls in flight; the journal keeps the rest for the next start.`,
		Example: `  tidyscale serve --config tidyscale.yaml

  # In place of the built-in Hetzner provider, with its HCLOUD_ variables
  tidyscale serve --cloud-provider=hetzner --nodes=0:10:cpx32:fsn1:workers

  # Outside Kubernetes
  tidyscale serve --config tidyscale.yaml --state-dir /var/lib/tidyscale --pod-cidr 10.42.0.0/16

  # Behind a Service
  tidyscale serve --config tidyscale.yaml --listen :8086 --metrics-listen :8087 \
    --tls-cert tls.crt --tls-key tls.key --tls-client-ca ca.crt`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			log := logging.logger(cmd.ErrOrStderr())
			options.Env, options.Version = environment(getenv, log), thisBuild().Version
			options.Config, err = from.load()
			if err != nil {
				return err
			}
			options.Kubernetes, err = where.connect(log)
			if err != nil {
				return err
			}
			if options.Kubernetes == nil && options.StateDir == "" {
				return errors.New("the journal needs a home, and this is not a pod: give --kubeconfig FILE, or --state-dir DIR to run without Kubernetes")
			}
			d, err := daemon.Listen(options)
			if errors.Is(err, server.ErrExposed) {
				return fmt.Errorf("%w; give --tls-cert, --tls-key and --tls-client-ca, or else --insecure-plaintext", err)
			} else if err != nil {
				return err
			}
			return d.Run(cmd.Context())
		},
	}
	from.register(cmd, getenv)
	where.register(cmd)
	where.registerState(cmd, &options.StateDir)
	logging.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.GRPC.Address, "listen", defaultListen, "the `address` for the autoscaler's gRPC calls")
	flags.StringVar(&options.HTTPAddress, "metrics-listen", defaultMetricsListen, "the `address` for metrics, health checks and the status command")
	flags.StringVar(&options.GRPC.TLS.Cert, "tls-cert", "", "the server's certificate, a PEM `file`")
	flags.StringVar(&options.GRPC.TLS.Key, "tls-key", "", "the server's private key, a PEM `file`")
	flags.StringVar(&options.GRPC.TLS.ClientCA, "tls-client-ca", "", "the authorities whose clients may call, a PEM `file`")
	flags.BoolVar(&options.GRPC.Insecure, "insecure-plaintext", false, "allow gRPC without TLS beyond loopback; whoever reaches it can delete machines")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key", "tls-client-ca")
	return cmd
}

type logFlags struct{ level, format choice }

func (l *logFlags) register(cmd *cobra.Command) {
	l.level = choice{value: "info", allowed: []string{"debug", "info", "warn", "error"}}
	l.format = choice{value: "json", allowed: []string{"json", "text"}}
	cmd.Flags().Var(&l.level, "log-level", "the least severe messages to log")
	cmd.Flags().Var(&l.format, "log-format", "the format of the log on standard error")
}

func (l *logFlags) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.level.value)) // Every choice is a level.
	options := &slog.HandlerOptions{Level: level}
	if l.format.value == "text" {
		return slog.New(slog.NewTextHandler(w, options))
	}
	return slog.New(slog.NewJSONHandler(w, options))
}
