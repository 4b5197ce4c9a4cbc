package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tidyscale/tidyscale/internal/cli"
)

func flagsPage(w io.Writer) {
	fmt.Fprintln(w, "# Commands and flags\n\nThis is what `tidyscale COMMAND --help` prints. [Operations](../operations.md) shows the commands at work.")
	commands := leaves(cli.Root(func(string) string { return "" }))
	heading(w, "Command", "Purpose")
	for _, cmd := range commands {
		row(w, fmt.Sprintf("[%s](#%s)", code(cmd.CommandPath()), strings.ReplaceAll(cmd.CommandPath(), " ", "-")), cmd.Short)
	}
	for _, cmd := range commands {
		fmt.Fprintf(w, "\n## %s\n\n%s\n", cmd.CommandPath(), prose(cmp.Or(cmd.Long, cmd.Short+".")))
		fmt.Fprintf(w, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		if cmd.HasAvailableFlags() {
			heading(w, "Flag", "Default", "Meaning")
			cmd.Flags().VisitAll(func(flag *pflag.Flag) { flagRow(w, flag) })
		}
	}
}

// leaves lists the commands that do something themselves.
func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, child := range cmd.Commands() {
		all = append(all, leaves(child)...)
	}
	return all
}

func flagRow(w io.Writer, flag *pflag.Flag) {
	value, usage := pflag.UnquoteUsage(flag)
	name := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	fallback := flag.DefValue
	if fallback == "[]" || fallback == "false" {
		fallback = ""
	}
	row(w, code(name), code(fallback), prose(usage))
}
