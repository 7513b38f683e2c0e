package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
)

func upCommand() *cobra.Command {
	var opts launch.Options
	cmd := &cobra.Command{
		Use:   "up [flags] [-- CONTROLLER FLAGS]",
		Short: "Start a cluster to play with, in the background",
		Long: `Start a cluster with Karpenter and the fake cloud, which stays up until sawhorse down.

The standard output is one line, which points kubectl at it. ~/.kube/config is left alone.`,
		Example: `  eval "$(sawhorse up)"
  sawhorse up --feature-gates StaticCapacity=true -- --log-level=debug
  sawhorse up --karpenter ../karpenter
  sawhorse up --cluster kind
  sawhorse up -- --help`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
				return fmt.Errorf("unexpected argument %q; the controller's flags go after --", args[0])
			case opts.Cluster == launch.Existing:
				return errNotExisting
			}
			opts.ControllerArgs = args
			launcher, err := launch.New(opts, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return hosting(cmd, func(ctx context.Context, _ <-chan struct{}, host *playground.Host) error {
				record, err := host.Up(ctx, launcher, opts)
				if err != nil {
					return unlessInterrupted(ctx, err)
				}
				state := "is up"
				if !host.Used() {
					state = "is already up"
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "The cluster %s %s, with Karpenter %s\nMetrics: %s\nLogs:    %s\n",
					record.Name, state, record.Karpenter, record.Metrics, record.Logs)
				fmt.Fprintln(cmd.OutOrStdout(), export(record))
				return nil
			})
		},
	}
	cmd.Flags().AddFlagSet(clusterFlags(&opts, "the `type` of cluster: embedded (the default) or kind"))
	cmd.Flags().StringVar(&opts.FeatureGates, "feature-gates", "", "Karpenter's feature `gates`, such as StaticCapacity=true; NodeRepair is on by default")
	return cmd
}
