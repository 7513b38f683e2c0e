package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/catalogue"
)

func listCommand() *cobra.Command {
	var query catalogue.Query
	topics := []string{"specs", "faults", "invariants"}
	cmd := &cobra.Command{
		Use:   "list [specs|faults|invariants]",
		Short: "Print the specs and what each needs, the faults, and the invariants",
		Long:  "Print the specs and what each needs, the faults, and the invariants.\nWith no topic it prints all three, or only specs if a flag selects some.",
		Example: `  sawhorse list specs --suite repair
  sawhorse list --labels smoke --shard 1/2
  sawhorse list faults`,
		ValidArgs: topics,
		Args:      cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			selecting := cmd.Flags().NFlag() > 0
			switch {
			case len(args) == 0 && selecting:
				args = topics[:1]
			case len(args) == 0:
				args = topics
			case selecting && args[0] != "specs":
				return fmt.Errorf("the flags select specs, not %s; leave them out", args[0])
			}
			for i, topic := range args {
				if i > 0 {
					fmt.Fprintln(cmd.OutOrStdout())
				}
				if err := list(query, topic, cmd.OutOrStdout()); err != nil {
					return err
				}
			}
			return nil
		},
	}
	cmd.Flags().AddFlagSet(queryFlags(&query))
	return cmd
}

func list(query catalogue.Query, topic string, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }
	switch topic {
	case "specs":
		specs, err := query.Select(&report.Setup{})
		if err != nil {
			return err
		}
		row("SPEC", "TAKES", "LABELS", "BEHAVIOUR [NEEDS]")
		for _, spec := range specs {
			entry := catalogue.Describe(spec)
			if entry.Needs != "" {
				entry.Needs = " [" + entry.Needs + "]"
			}
			row(spec.Key(), entry.Takes, cmp.Or(entry.Labels, "-"), spec.Name+entry.Needs)
		}
	case "faults":
		row("FAULT", "LAYER", "DESCRIPTION")
		for _, info := range fault.Types() {
			row(string(info.Type), string(info.Layer), info.Description)
		}
	case "invariants":
		row("INVARIANT", "DESCRIPTION")
		for _, rule := range invariant.All() {
			row(rule.Name, rule.Description)
		}
	default:
		return fmt.Errorf("cannot list %q; the choices are specs, faults and invariants", topic)
	}
	return table.Flush()
}
