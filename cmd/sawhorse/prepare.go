package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/kind"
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
			err := f.prepare(ctx, cmd.OutOrStdout())
			if ctx.Err() != nil {
				return interrupted
			}
			return err
		},
	}
	f.addTo(cmd.Flags(), "prepare only this `type` of cluster: embedded or kind")
	return cmd
}

func (f *clusterFlags) prepare(ctx context.Context, out io.Writer) error {
	if f.cluster != kindCluster {
		backend, err := f.embedded(ctx, false, false, 0, out)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "The embedded cluster is ready to run Karpenter %s\n", backend.Karpenter)
	}
	if f.cluster == embeddedCluster || f.provider != "" {
		return nil
	}
	backend, err := f.kind(ctx, 0, false, out)
	switch {
	case f.cluster == "" && errors.Is(err, kind.ErrNoDocker):
		fmt.Fprintln(out, "Kind's node image was not pulled, since no Docker engine answers")
	case err != nil:
		return err
	default:
		fmt.Fprintf(out, "Kind is ready to run Karpenter %s on %s\n", backend.Karpenter, backend.KindNodeImage)
	}
	return nil
}
