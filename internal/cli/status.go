package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/internal/daemon/admin"
)

func registerAddress(cmd *cobra.Command, client *admin.Client) {
	cmd.Flags().StringVar(&client.Address, "address", defaultMetricsListen, "the `address` that the server has as --metrics-listen")
}

func statusCommand() *cobra.Command {
	var (
		client        admin.Client
		out           output
		release, drop string
		probe         = choice{allowed: []string{"live", "ready"}}
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a running server's groups, instances and unfinished work",
		Long: `Show what a running server knows: its groups and their instances, and all
unfinished work with its age, last error and next try. It calls no cloud.

--release and --drop change things, and are accepted only over loopback and only
by the replica that leads.`,
		Example: `  kubectl -n tidyscale exec deploy/tidyscale -- tidyscale status
  tidyscale status -o json | jq '.groups[].work'
  tidyscale status --release workers
  tidyscale status --drop workers/workers-5f3a9c1e`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			var (
				done string
				err  error
			)
			switch {
			case probe.value == "live":
				return client.Live(ctx)
			case probe.value == "ready":
				return client.Ready(ctx)
			case cmd.Flags().Changed("release"):
				done, err = "Released "+release, client.Release(ctx, release)
			case cmd.Flags().Changed("drop"):
				done, err = "Dropped "+drop, client.Drop(ctx, drop)
			}
			if err != nil {
				return err
			}
			status, err := client.Status(ctx)
			if err != nil {
				return err
			}
			return out.print(cmd, status, func(w io.Writer) {
				if done != "" {
					fmt.Fprintf(w, "%s.\n", done)
					return
				}
				printStatus(w, status)
			})
		},
	}
	registerAddress(cmd, &client)
	out.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&release, "release", "", "lift the freeze and the brake of a `group`")
	flags.StringVar(&drop, "drop", "", "give up the unfinished work with this `key`")
	flags.Var(&probe, "probe", "print nothing, and exit with 0 if the server is live or ready; for a pod's exec probes")
	cmd.MarkFlagsMutuallyExclusive("release", "drop", "probe")
	return cmd
}
