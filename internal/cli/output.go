package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	value = strings.ToLower(value)
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// output is the -o flag.
type output struct{ format choice }

func (o *output) register(cmd *cobra.Command) {
	o.format = choice{value: "table", allowed: []string{"table", "json"}}
	cmd.Flags().VarP(&o.format, "output", "o", "print a table for people or JSON for scripts")
}

// print writes value as JSON, or has forPeople write it.
func (o *output) print(cmd *cobra.Command, value any, forPeople func(io.Writer)) error {
	if o.format.value == "json" {
		return printJSON(cmd.OutOrStdout(), value)
	}
	var text strings.Builder
	forPeople(&text)
	_, err := io.WriteString(cmd.OutOrStdout(), text.String())
	return err
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printTable aligns rows under a heading and ends with an empty line. It prints
// nothing for no rows.
func printTable(w io.Writer, heading []any, rows [][]any) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]any{heading}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(oneLine(fmt.Sprint(cell)), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(table)
	_ = table.Flush()
}

// oneLine keeps a name or message from a cloud from breaking the layout or
// steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// count is a number with its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
