package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/internal/diagnose"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
)

const nameFlag = "name"

func addNameFlag(cmd *cobra.Command) {
	cmd.Flags().String(nameFlag, "", "the `cluster` to act on (default the one that KUBECONFIG points at, or the only one)")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
}

func clusterName(cmd *cobra.Command) string { return cmd.Flag(nameFlag).Value.String() }

// onCluster makes a command one that acts on a cluster that is up.
func onCluster(cmd *cobra.Command, act func(session *playground.Session, args []string) error) *cobra.Command {
	addNameFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		session, err := playground.Open(cmd.Context(), clusterName(cmd), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return session.Explain(cmd.Context(), act(session, args))
	}
	return cmd
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, instances and faults, and why each node is left as it is",
		Long: `Show the nodes, instances and faults, with ages on the cluster's clock.

Under each node is why it is not being repaired, replaced for drift, or consolidated.`,
		Example: "  sawhorse status\n  sawhorse status --name kept-1",
		Args:    cobra.NoArgs,
	}
	return onCluster(cmd, func(session *playground.Session, _ []string) error {
		snapshot, err := session.Snapshot(cmd.Context())
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s at %s\nMetrics: %s\nLogs:    %s\n",
			session.Title(), diagnose.Clock(snapshot.Now), session.Metrics, session.Logs)
		return snapshot.Write(cmd.OutOrStdout())
	})
}

func skipCommand() *cobra.Command {
	const wantDuration = "skip takes one duration above zero, such as 90s, 30m or 48h"
	var d time.Duration
	cmd := &cobra.Command{
		Use:   "skip DURATION",
		Short: "Pass the cluster's time quickly",
		Long: `Pass the cluster's time as quickly as its processes can do all that falls due.

Ctrl-C stops the skip where it has got to. Time cannot skip on Kind.`,
		Example: "  sawhorse skip 30m\n  sawhorse skip 1h30m",
		PreRunE: func(_ *cobra.Command, args []string) (err error) {
			if d, err = time.ParseDuration(strings.Join(args, " ")); err != nil || d <= 0 {
				return fmt.Errorf("cannot skip %q; %s", strings.Join(args, " "), wantDuration)
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if _, noSuchFlag := errors.AsType[*pflag.NotExistError](err); noSuchFlag { // as which -5m is taken
			err = fmt.Errorf("%w; %s", err, wantDuration)
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	return onCluster(cmd, func(session *playground.Session, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		began := time.Now()
		before, now, err := session.Skip(ctx, d)
		if err != nil {
			return err
		}
		if passed := now.Sub(before); ctx.Err() != nil {
			fmt.Fprintf(cmd.OutOrStdout(), "\nStopped after %s. The cluster's time is %s\n", passed.Round(time.Second), diagnose.Clock(now))
			return interrupted
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Skipped %s in %.1fs. The cluster's time is %s\n", d, time.Since(began).Seconds(), diagnose.Clock(now))
		return nil
	})
}

func downCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "down",
		Short:   "Remove a cluster that up or a kept run left in the background",
		Example: "  sawhorse down\n  sawhorse down --name kept-1\n  sawhorse down --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			gone, err := playground.Down(cmd.Context(), clusterName(cmd), all, cmd.ErrOrStderr())
			if errors.Is(err, playground.ErrNothingUp) {
				fmt.Fprintln(cmd.OutOrStdout(), "No cluster is up")
				return nil
			}
			for _, name := range gone {
				fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is gone\n", name)
			}
			return err
		},
	}
	addNameFlag(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "remove every such cluster")
	cmd.MarkFlagsMutuallyExclusive("all", nameFlag)
	return cmd
}
