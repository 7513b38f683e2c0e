package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal/snapshot"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func snapshotCommand() *cobra.Command {
	var opts snapshot.Options
	cmd := &cobra.Command{
		Use:   "snapshot --context NAME -o FILE",
		Short: "Save a live cluster's nodes, pods and pools, to rehearse with",
		Long: `Save what sawhorse rehearse needs to begin with a live cluster's very fleet.

It only lists objects, and reads no Secret or ConfigMap. Variables, commands, arguments, images,
annotations and user data are left out of the file. Names and labels are in it.`,
		Example: `  sawhorse snapshot --context production -o production.yaml
  sawhorse rehearse -f production.yaml --then edit.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Path == "" {
				return errors.New("name the file to write with -o FILE, or -o - for the standard output")
			}
			opts.Stdout, opts.Progress = cmd.OutOrStdout(), cmd.ErrOrStderr()
			ctx, _ := interruptible(cmd.Context(), cmd.ErrOrStderr())
			saved, err := snapshot.Save(ctx, opts)
			if ctx.Err() != nil {
				return interrupted
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Saved %s, %s and %s\n",
				report.Count(saved["NodePool"], "NodePool"), report.Count(saved["Node"], "node"), report.Count(saved["Pod"], "pod"))
			return nil
		},
	}
	cmd.Flags().StringVar(&opts.Context, "context", "", "the `name` of the cluster's context; the current one is never assumed")
	cmd.Flags().StringVar(&opts.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default the one that kubectl would use)")
	cmd.Flags().StringVarP(&opts.Path, "output", "o", "", "write the snapshot to this `file`, or - for the standard output")
	return cmd
}
