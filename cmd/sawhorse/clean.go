package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func cleanCommand() *cobra.Command {
	var f runFlags
	var dryRun bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove what a crashed run left on an existing cluster",
		Long: `Remove what runs that crashed have left on an existing cluster, and nothing else, and put Karpenter's
Deployment back as it was. It refuses while a run is going on. It accepts the flags of sawhorse run.

The exit status is 0 once all is gone, and 2 otherwise.`,
		Example: "  sawhorse clean --context e2e --dry-run\n  sawhorse clean --provider provider.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return fmt.Errorf("--timeout must be a time such as 30m, not %s", timeout)
			}
			stoppable, _ := interruptible(cmd.Context(), cmd.ErrOrStderr())
			ctx, cancel := context.WithTimeout(stoppable, timeout)
			defer cancel()
			err := f.clean(ctx, dryRun, cmd.OutOrStdout())
			if stoppable.Err() != nil {
				explain(err, cmd.ErrOrStderr())
				return interrupted
			}
			return err
		},
	}
	f.addTo(cmd.Flags())
	showOnly(cmd, "kubeconfig", "context", "provider")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only print what would be removed")
	cmd.Flags().DurationVar(&timeout, "timeout", 15*time.Minute, "wait this much `time` for nodes to go")
	return cmd
}

// showOnly hides the other flags, which stay so that a run's command line can be reused.
func showOnly(cmd *cobra.Command, names ...string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(names, f.Name) })
}

func (f *runFlags) clean(ctx context.Context, dryRun bool, out io.Writer) error {
	if err := f.onlyExisting(); err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return err
	}
	connection, err := f.existing.connect(f.file)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Cluster:", connection)
	remains, err := connection.Remains(ctx)
	if err != nil {
		return err
	}
	steps := remains.List()
	if len(steps) == 0 {
		fmt.Fprintln(out, "No run has left anything.")
		return nil
	}
	for _, step := range steps {
		fmt.Fprintln(out, " ", step)
	}
	if dryRun {
		fmt.Fprintln(out, "That is what would be done. Nothing was changed.")
		return nil
	}
	if err := remains.Remove(ctx, out); err != nil {
		return err
	}
	fmt.Fprintln(out, "All is gone.")
	return nil
}
