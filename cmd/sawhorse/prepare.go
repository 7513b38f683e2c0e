package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func prepareCommand() *cobra.Command {
	var f clusterFlags
	cmd := &cobra.Command{
		Use:     "prepare",
		Short:   "Download and compile all that a run needs, so that later runs need no network",
		Example: "  sawhorse prepare\n  sawhorse prepare --karpenter ../karpenter",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			ctx, _ := interruptible(cmd.Context(), cmd.ErrOrStderr())
			backend, err := f.embedded(ctx, false, cmd.OutOrStdout())
			if ctx.Err() != nil {
				return interrupted
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The embedded cluster is ready to run Karpenter %s\n", backend.Karpenter)
			return nil
		},
	}
	f.addTo(cmd.Flags(), "prepare only this `type` of cluster: embedded or kind")
	return cmd
}
