package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
)

// hosting does a command's work in a process that stays behind if the work has given its host a cluster.
func hosting(cmd *cobra.Command, work func(ctx context.Context, hurry <-chan struct{}, host *playground.Host) error) error {
	link := proc.Detached()
	if link == nil {
		status, err := proc.Detach(stopSignals())
		if err != nil {
			return err
		}
		return exitStatus(status)
	}

	store, err := playground.OpenStore()
	if err != nil {
		return err
	}
	ctx, hurry := interruptible(cmd.Context(), cmd.ErrOrStderr())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if _, err := store.List(ctx, cmd.ErrOrStderr()); err != nil { // to clear away those that have died
		return err
	}
	host := &playground.Host{Store: store}
	defer host.Wait()
	err = work(ctx, hurry, host)
	switch {
	case ctx.Err() != nil && err == nil:
		return interrupted
	case ctx.Err() != nil || !host.Used():
		return err
	}
	if err := link.Release(explain(err, cmd.ErrOrStderr()), store.OwnerLog()); err != nil {
		stop()
		return fmt.Errorf("going into the background: %w", err)
	}
	return nil
}

// keeper gives the host the clusters of failed specs, and says how to reach each.
func keeper(ctx context.Context, host *playground.Host, launcher *launch.Launcher, out io.Writer) func(runner.Kept) error {
	return func(kept runner.Kept) error {
		record := playground.Describe(launcher, provider.Settings{})
		record.Settings, record.Spec, record.Logs = kept.Settings, kept.Spec, filepath.Dir(kept.Cluster.ControllerLog())
		record, err := host.Keep(ctx, record, kept.Cluster)
		if err != nil {
			return err
		}
		others := "skip, inject and heal"
		if record.RealTime {
			others = "inject and heal"
		}
		fmt.Fprintf(out, "\nThe cluster %[1]s stays up as %[2]s left it, with time passing normally:\n    %[3]s\n"+
			"    %[4]s status    # also %[5]s\n    %[4]s down --name %[1]s\n",
			record.Name, record.Spec, export(record), shellescape.Quote(os.Args[0]), others)
		return nil
	}
}

func export(record playground.Record) string {
	return "export KUBECONFIG=" + shellescape.Quote(record.Kubeconfig)
}
