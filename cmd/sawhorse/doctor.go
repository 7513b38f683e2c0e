package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

func doctorCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check an existing cluster, and print which specs would run there",
		Long: `Check access, CRDs, Karpenter's version and feature gates, and the NodeClass, and print which specs
would run and which would skip, and why. It takes the flags of sawhorse run, and creates nothing.

The exit status is 0 if a run could start, and 2 if not.`,
		Example: "  sawhorse doctor --context e2e --default-nodeclass nodeclass.yaml\n  sawhorse doctor --provider provider.yaml --suite repair",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.onlyExisting(); err != nil {
				return err
			}
			opts, err := f.options(cmd.Flags())
			if err != nil {
				return err
			}
			_, survey, err := f.survey(cmd.Context(), opts.Setup.FeatureGates, cmd.OutOrStdout())
			if err != nil {
				return err
			}
			return printPlan(opts.Specs, survey.Rules, cmd.OutOrStdout())
		},
	}
	f.addTo(cmd.Flags())
	showOnly(cmd, "suite", "focus", "labels", "shard", "provider", "feature-gates", "kubeconfig", "context", "max-nodes", "allow-disruptive",
		"default-nodeclass", "default-nodepool", "repair-condition", "reboot-condition", "repair-toleration", "reboot-toleration", "karpenter-release")
	return cmd
}

func (f *runFlags) onlyExisting() error {
	if f.cluster = cmp.Or(f.cluster, existingCluster); f.cluster != existingCluster {
		return errors.New("this command is for an existing cluster; leave out --cluster")
	}
	return nil
}

func printPlan(specs []framework.Spec, rules selection.Rules, out io.Writer) error {
	running, skipping := lo.FilterReject(specs, func(spec framework.Spec, _ int) bool { return rules.Skip(spec) == "" })
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, spec := range running {
		fmt.Fprintf(table, "run\t%s\t%s\n", spec.Key(), spec.Name)
	}
	for _, spec := range skipping {
		fmt.Fprintf(table, "skip\t%s\t%s\n", spec.Key(), rules.Skip(spec))
	}
	fmt.Fprintf(table, "\n%s would run, and %d would skip.\n", report.Count(len(running), "spec"), len(skipping))
	if len(running) > 0 {
		takes := lo.SumBy(running, func(spec framework.Spec) time.Duration { return rules.Adapt(spec).Takes })
		fmt.Fprintf(table, "Allow about %s. A spec may yet skip, if its fault does not hold or the NodePool's requirements rule it out.\n",
			strings.TrimSuffix(max(takes.Round(time.Minute), time.Minute).String(), "0s"))
	}
	return table.Flush()
}
