package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/kind"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

type upFlags struct {
	clusterFlags
	featureGates string
}

func upCommand() *cobra.Command {
	var f upFlags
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
			wanted, err := f.record(cmd, args)
			if errors.Is(err, flag.ErrHelp) {
				return nil
			} else if err != nil {
				return err
			}
			live, err := liveClusters(cmd)
			if err != nil {
				return err
			}
			if existing, err := playground.Choose(live, wanted.Name, ""); err == nil {
				return f.alreadyUp(cmd, existing, wanted)
			}
			return hosting(cmd, func(ctx context.Context, _ <-chan struct{}, host *playground.Host) error {
				err := f.up(ctx, cmd, host, wanted)
				if ctx.Err() != nil {
					return interrupted
				}
				return err
			})
		},
	}
	f.addTo(cmd.Flags(), "the `type` of cluster: embedded (the default) or kind")
	cmd.Flags().StringVar(&f.featureGates, "feature-gates", "", "Karpenter's feature `gates`, such as StaticCapacity=true; NodeRepair is on by default")
	return cmd
}

// record checks every flag, and touches nothing.
func (f *upFlags) record(cmd *cobra.Command, args []string) (_ playground.Record, err error) {
	if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
		return playground.Record{}, fmt.Errorf("unexpected argument %q; the controller's flags go after --", args[0])
	}
	if err := f.check(); err != nil {
		return playground.Record{}, err
	}
	onKind := f.cluster == kindCluster
	settings := provider.Settings{Repairs: kwok.RepairPolicies(onKind)}
	if settings.FeatureGates, err = parseGates(f.featureGates, f.karpenter); err == nil {
		settings.Flags, err = playground.ControllerFlags(args, cmd.OutOrStdout())
	}
	return playground.Record{Name: playground.DefaultName, Kind: onKind, RealTime: onKind, Settings: &settings}, err
}

// alreadyUp succeeds unless the flags ask for something that the cluster may not have.
func (f *upFlags) alreadyUp(cmd *cobra.Command, existing, wanted playground.Record) error {
	if err := existing.Ready(); err != nil {
		return err
	}
	has, wants := lo.FromPtr(existing.Settings), wanted.Settings
	if f.karpenter != "" || f.kindNodeImage != "" || f.cluster != "" && existing.Kind != wanted.Kind ||
		len(wants.FeatureGates) > 0 && !maps.Equal(has.FeatureGates, wants.FeatureGates) ||
		len(wants.Flags) > 0 && !maps.Equal(has.Flags, wants.Flags) {
		return fmt.Errorf("the cluster %[1]s is already up, and these flags cannot be applied to it; "+
			"run `sawhorse down --name %[1]s` first", existing.Name)
	}
	announce(cmd, existing, "is already up")
	return nil
}

func (f *upFlags) up(ctx context.Context, cmd *cobra.Command, host *playground.Host, wanted playground.Record) error {
	claim, err := host.Claim(wanted)
	if err != nil {
		return err
	}
	started, err := f.start(ctx, build.Options{Karpenter: f.karpenter, Progress: cmd.ErrOrStderr(), NoWorker: true}, &claim.Record)
	if err != nil {
		return errors.Join(err, claim.Release(nil))
	}
	record, err := host.Serve(ctx, claim, started)
	if err == nil {
		announce(cmd, record, "is up")
	}
	return err
}

// start also records which Karpenter it started.
func (f *upFlags) start(ctx context.Context, opts build.Options, record *playground.Record) (cluster.Cluster, error) {
	if record.Kind {
		// With Keep, the other clusters that were kept are spared. The host deletes this one all the same.
		factory, err := kind.NewFactory(ctx, kind.FactoryOptions{Build: opts, NodeImage: f.nodeImage(), Clusters: 1, Keep: true})
		if err != nil {
			return nil, err
		}
		record.Karpenter = factory.Karpenter().String()
		return factory.Start(ctx, kind.Options{Dir: record.Logs, Settings: *record.Settings})
	}
	return f.startEmbedded(ctx, opts, record)
}

func announce(cmd *cobra.Command, record playground.Record, state string) {
	fmt.Fprintf(cmd.ErrOrStderr(), "The cluster %s %s, with Karpenter %s\nMetrics: %s\nLogs:    %s\n",
		record.Name, state, record.Karpenter, record.Metrics, record.Logs)
	fmt.Fprintln(cmd.OutOrStdout(), export(record))
}
