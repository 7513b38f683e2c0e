package command

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// Doctor surveys an existing cluster, and prints which specs would run there.
func (r *Run) Doctor(ctx context.Context) error {
	foreign, err := r.Launcher.Foreign(ctx)
	if err != nil {
		return err
	}
	rules := foreign.Rules
	running, skipping := lo.FilterReject(r.Loop.Specs, func(spec framework.Spec, _ int) bool { return rules.Skip(spec) == "" })
	table := tabwriter.NewWriter(r.Loop.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, spec := range running {
		fmt.Fprintf(table, "run\t%s\t%s\n", spec.Key(), spec.Name)
	}
	for _, spec := range skipping {
		fmt.Fprintf(table, "skip\t%s\t%s\n", spec.Key(), rules.Skip(spec))
	}
	fmt.Fprintf(table, "\n%s would run, and %d would skip.\n", report.Count(len(running), "spec"), len(skipping))
	if len(running) > 0 {
		fmt.Fprintf(table, "Allow about %s. A spec may yet skip, if its fault does not hold or the NodePool's requirements rule it out.\n",
			strings.TrimSuffix(max(rules.Takes(running).Round(time.Minute), time.Minute).String(), "0s"))
	}
	return table.Flush()
}

// Clean removes what runs that crashed have left on an existing cluster.
func (r *Run) Clean(ctx context.Context, dryRun bool) error {
	out := r.Loop.Out
	connection, err := r.Launcher.Connect()
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Cluster:", connection)
	remains, err := connection.Remains(ctx)
	if err != nil {
		return err
	}
	steps := remains.List()
	for _, step := range steps {
		fmt.Fprintln(out, " ", step)
	}
	switch {
	case len(steps) == 0:
		fmt.Fprintln(out, "No run has left anything.")
	case dryRun:
		fmt.Fprintln(out, "That is what would be done. Nothing was changed.")
	default:
		if err := remains.Remove(ctx, out); err != nil {
			return err
		}
		fmt.Fprintln(out, "All is gone.")
	}
	return nil
}
