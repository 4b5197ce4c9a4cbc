package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidyscale/tidyscale/cleanup"
	"github.com/tidyscale/tidyscale/internal/audit/sweep"
	"github.com/tidyscale/tidyscale/internal/event"
)

// sweepResult is one cloud's pass, and why it ended early if it did.
type sweepResult struct {
	sweep.Report
	Error string `json:"error,omitempty"`
}

func sweepCommand(getenv func(string) string) *cobra.Command {
	var (
		from    source
		where   clusterFlags
		out     output
		enforce bool
		limit   int
	)
	cmd := &cobra.Command{
		Use:   "sweep",
		Short: "List the routes and backends that earlier deletions left",
		Long: `List the routes and load-balancer backends that are provably this cluster's and
point at nothing, each with its evidence. Nothing is changed without --enforce.

Exit status: 0 if nothing is left, 2 if leftovers remain, 1 if a read failed or
the sweep stopped trusting its reads.`,
		Example: `  tidyscale sweep --config tidyscale.yaml --kubeconfig ~/.kube/config
  tidyscale sweep --config tidyscale.yaml --kubeconfig ~/.kube/config --enforce
  HCLOUD_NETWORK=k8s tidyscale sweep --cloud-provider=hetzner --pod-cidr=10.42.0.0/16 -o json`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 {
				return errors.New("--max-removals must be at least 1")
			}
			s, err := openSession(cmd, &from, &where)
			if err != nil {
				return err
			}
			defer s.close()
			if s.clusterErr != nil {
				return s.clusterErr
			}
			mode := cleanup.Report
			if enforce {
				mode = cleanup.Enforce
			}
			results := s.sweep(cmd, mode, limit)
			if err := out.print(cmd, results, func(w io.Writer) { printSweep(w, results, enforce) }); err != nil {
				return err
			}
			return sweepOutcome(results)
		},
	}
	from.register(cmd, getenv)
	where.register(cmd)
	out.register(cmd)
	cmd.Flags().BoolVar(&enforce, "enforce", false, "remove what is found")
	cmd.Flags().IntVar(&limit, "max-removals", sweep.CommandLimit, "the most leftovers that --enforce removes in each cloud")
	return cmd
}

func (s *session) sweep(cmd *cobra.Command, mode cleanup.Mode, limit int) (results []sweepResult) {
	// Removals are paced, so a long list would otherwise look like a hang.
	progress := func(e event.Event) {
		if e.Reason == event.LeftoverRemoved {
			fmt.Fprintln(cmd.ErrOrStderr(), oneLine(e.Message))
		}
	}
	for _, a := range s.Accounts {
		report, err := sweep.New(sweep.Config{
			Cloud:    a.Cloud,
			Cluster:  s.cluster,
			PodCIDRs: s.Config.PodCIDRs,
			Modes:    s.Config.Cleanup.Modes,
			Settings: s.Config.Sweep,
			Remover:  cleanup.NewRemover(a.Cloud.Name, progress),
			Events:   progress,
		}).Once(cmd.Context(), mode, limit)
		result := sweepResult{Report: report}
		if err != nil {
			result.Error = err.Error()
		}
		results = append(results, result)
	}
	return results
}

func sweepOutcome(results []sweepResult) error {
	var errs []error
	remaining := 0
	for _, r := range results {
		remaining += r.Remaining("")
		if why := strings.TrimSpace(r.Halted + " " + r.Error); why != "" {
			errs = append(errs, fmt.Errorf("the sweep of %s stopped: %s", r.Cloud, why))
		}
	}
	if len(errs) == 0 && remaining > 0 {
		return errFindings
	}
	return errors.Join(errs...)
}

func printSweep(w io.Writer, results []sweepResult, enforced bool) {
	var rows [][]any
	remaining := 0
	for _, r := range results {
		remaining += r.Remaining("")
		for _, f := range r.Findings {
			evidence := strings.Join(f.Evidence, "; ")
			if f.Error != "" {
				evidence += ". Not removed: " + f.Error
			}
			rows = append(rows, []any{r.Cloud, f.State, f.What, evidence})
		}
	}
	printTable(w, []any{"CLOUD", "STATE", "LEFTOVER", "EVIDENCE"}, rows)
	for _, r := range results {
		for _, note := range r.Notes {
			fmt.Fprintf(w, "Note (%s): %s\n", r.Cloud, oneLine(note))
		}
		for _, warning := range r.Warnings {
			fmt.Fprintf(w, "Warning (%s): %s\n", r.Cloud, oneLine(warning))
		}
	}
	switch {
	case len(rows) == 0 && sweepOutcome(results) != nil:
		// A failed read must not pass for a clean cloud.
	case len(rows) == 0:
		fmt.Fprintln(w, "Found no leftovers.")
	case enforced:
		fmt.Fprintf(w, "Found %s; %d gone, %d still there.\n", count(len(rows), "leftover"), len(rows)-remaining, remaining)
	default:
		fmt.Fprintf(w, "Found %s and changed nothing. To remove, run again with --enforce.\n", count(len(rows), "leftover"))
	}
}
