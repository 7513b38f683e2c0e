package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/command"
)

func doctorCommand() *cobra.Command {
	cmd := onExisting(&cobra.Command{
		Use:   "doctor",
		Short: "Check an existing cluster, and print which specs would run there",
		Long: `Check access, CRDs, Karpenter's version and feature gates, and the NodeClass, and print which specs
would run and which would skip, and why. It takes the flags of sawhorse run, and creates nothing.

The exit status is 0 if a run could start, and 2 if not.`,
		Example: "  sawhorse doctor --context e2e --default-nodeclass nodeclass.yaml\n  sawhorse doctor --provider provider.yaml --suite repair",
	}, (*command.Run).Doctor)
	showOnly(cmd, "suite", "focus", "labels", "shard", "provider", "feature-gates", "kubeconfig", "context", "max-nodes", "allow-disruptive",
		"default-nodeclass", "default-nodepool", "repair-condition", "reboot-condition", "repair-toleration", "reboot-toleration", "karpenter-release")
	return cmd
}

func cleanCommand() *cobra.Command {
	var dryRun bool
	var timeout time.Duration
	cmd := onExisting(&cobra.Command{
		Use:   "clean",
		Short: "Remove what a crashed run left on an existing cluster",
		Long: `Remove what runs that crashed have left on an existing cluster, and nothing else, and put Karpenter's
Deployment back as it was. It refuses while a run is going on. It accepts the flags of sawhorse run.

The exit status is 0 once all is gone, and 2 otherwise.`,
		Example: "  sawhorse clean --context e2e --dry-run\n  sawhorse clean --provider provider.yaml",
	}, func(run *command.Run, ctx context.Context) error {
		if timeout <= 0 {
			return fmt.Errorf("--timeout must be a time such as 30m, not %s", timeout)
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return run.Clean(ctx, dryRun)
	})
	showOnly(cmd, "kubeconfig", "context", "provider")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only print what would be removed")
	cmd.Flags().DurationVar(&timeout, "timeout", 15*time.Minute, "wait this much `time` for nodes to go")
	return cmd
}

// onExisting completes a command that takes the flags of a run on an existing cluster.
func onExisting(cmd *cobra.Command, do func(*command.Run, context.Context) error) *cobra.Command {
	var f runFlags
	f.addTo(cmd.Flags())
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if f.Cluster.Cluster = cmp.Or(f.Cluster.Cluster, launch.Existing); f.Cluster.Cluster != launch.Existing {
			return errors.New("this command is for an existing cluster; leave out --cluster")
		}
		run, err := f.check(cmd)
		if err != nil {
			return err
		}
		ctx, _ := interruptible(cmd.Context(), cmd.ErrOrStderr())
		if err = do(run, ctx); ctx.Err() != nil {
			explain(err, cmd.ErrOrStderr()) // it may say what is left
			return interrupted
		}
		return err
	}
	return cmd
}
