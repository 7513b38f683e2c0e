package main

import (
	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/command"
)

func prepareCommand() *cobra.Command {
	var opts launch.Options
	cmd := &cobra.Command{
		Use:     "prepare",
		Short:   "Download and compile all that a run needs, so that later runs need no network",
		Example: "  sawhorse prepare\n  sawhorse prepare --karpenter ../karpenter",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Cluster == launch.Existing {
				return errNotExisting
			}
			ctx, _ := interruptible(cmd.Context(), cmd.ErrOrStderr())
			return unlessInterrupted(ctx, command.Prepare(ctx, opts, cmd.OutOrStdout()))
		},
	}
	cmd.Flags().AddFlagSet(clusterFlags(&opts, "prepare only this `type` of cluster: embedded or kind"))
	return cmd
}
