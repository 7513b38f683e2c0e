package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/control"
	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
)

const nameFlag = "name"

// onCluster makes a command one that acts on a cluster that is up.
func onCluster(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String(nameFlag, "", "the `cluster` to act on (default the one that KUBECONFIG points at, or the only one)")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

func liveClusters(cmd *cobra.Command) ([]playground.Record, error) {
	store, err := playground.OpenStore()
	if err != nil {
		return nil, err
	}
	return store.List(cmd.Context(), cmd.ErrOrStderr())
}

func choose(cmd *cobra.Command, among []playground.Record) (playground.Record, error) {
	return playground.Choose(among, cmd.Flag(nameFlag).Value.String(), os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
}

func connect(cmd *cobra.Command) (*playground.Session, error) {
	live, err := liveClusters(cmd)
	if err != nil {
		return nil, err
	}
	record, err := choose(cmd, live)
	if err != nil {
		return nil, err
	}
	return playground.Connect(record)
}

func statusCommand() *cobra.Command {
	return onCluster(&cobra.Command{
		Use:   "status",
		Short: "Show the nodes, instances and faults, and why each node is left as it is",
		Long: `Show the nodes, instances and faults, with ages on the cluster's clock.

Under each node is why it is not being repaired, replaced for drift, or consolidated.`,
		Example: "  sawhorse status\n  sawhorse status --name kept-1",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			session, err := connect(cmd)
			if err != nil {
				return err
			}
			snapshot, err := session.Snapshot(cmd.Context())
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s at %s\nMetrics: %s\nLogs:    %s\n",
				session.Title(), diagnose.Clock(snapshot.Now), session.Metrics, session.Logs)
			return snapshot.Write(cmd.OutOrStdout())
		},
	})
}

func skipCommand() *cobra.Command {
	cmd := onCluster(&cobra.Command{
		Use:   "skip DURATION",
		Short: "Pass the cluster's time quickly",
		Long: `Pass the cluster's time as quickly as its processes can do all that falls due.

Ctrl-C stops the skip where it has got to. Time cannot skip on Kind.`,
		Example: "  sawhorse skip 30m\n  sawhorse skip 1h30m",
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := time.ParseDuration(lo.FirstOrEmpty(args))
			if err != nil || d <= 0 || len(args) != 1 {
				return fmt.Errorf("cannot skip %q; %s", strings.Join(args, " "), wantDuration)
			}
			session, err := connect(cmd)
			if err != nil {
				return err
			}
			return skip(cmd, session, d)
		},
	})
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if _, noSuchFlag := errors.AsType[*pflag.NotExistError](err); noSuchFlag { // as which -5m is taken
			err = fmt.Errorf("%w; %s", err, wantDuration)
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	return cmd
}

const wantDuration = "skip takes one duration above zero, such as 90s, 30m or 48h"

func skip(cmd *cobra.Command, session *playground.Session, d time.Duration) error {
	began := time.Now()
	before, err := session.Now(cmd.Context())
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	err = session.Owner.Skip(ctx, d)
	stopped := err != nil && ctx.Err() != nil
	if stop(); err != nil && !stopped {
		return err
	}
	now, err := session.Now(cmd.Context())
	if err != nil {
		return err
	}
	if stopped {
		fmt.Fprintf(cmd.OutOrStdout(), "\nStopped after %s. The cluster's time is %s\n", now.Sub(before).Round(time.Second), diagnose.Clock(now))
		return interrupted
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Skipped %s in %.1fs. The cluster's time is %s\n", d, time.Since(began).Seconds(), diagnose.Clock(now))
	return nil
}

// removalTakes is ample for Kind on a busy machine.
const removalTakes = 3 * time.Minute

func downCommand() *cobra.Command {
	var all bool
	cmd := onCluster(&cobra.Command{
		Use:     "down",
		Short:   "Remove a cluster that up or a kept run left in the background",
		Example: "  sawhorse down\n  sawhorse down --name kept-1\n  sawhorse down --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			doomed, err := liveClusters(cmd)
			if err != nil {
				return err
			}
			if len(doomed) == 0 {
				fmt.Fprintln(cmd.OutOrStdout(), "No cluster is up")
				return nil
			}
			if !all {
				chosen, err := choose(cmd, doomed)
				if err != nil {
					return err
				}
				doomed = []playground.Record{chosen}
			}
			return errors.Join(lo.Map(doomed, func(record playground.Record, _ int) error { return down(cmd, record) })...)
		},
	})
	cmd.Flags().BoolVar(&all, "all", false, "remove every such cluster")
	cmd.MarkFlagsMutuallyExclusive("all", nameFlag)
	return cmd
}

func down(cmd *cobra.Command, record playground.Record) error {
	if err := record.Ready(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), removalTakes)
	defer cancel()
	if err := control.NewClient(record.Socket).Down(ctx); err != nil {
		return fmt.Errorf("removing the cluster %s: %w", record.Name, err)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is gone\n", record.Name)
	return nil
}
