package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
)

// These are the statuses that a shell gives.
const (
	commandCannotRun exitStatus = 126
	commandNotFound  exitStatus = 127
)

func execCommand() *cobra.Command {
	var opts launch.Options
	var lean bool
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run a command on a cluster of its own",
		Long: `Start an embedded cluster, run a command with KUBECONFIG set, and remove the cluster.

What the command compiles with go, such as a test, is on the skipping clock, and time skips while
that runs. Otherwise time passes normally, except during sawhorse skip.

The exit status is the command's own. It is 127 if there is no such command, and 2 for bad usage or a
cluster that does not start or breaks.`,
		Example: `  sawhorse exec -- go test ./e2e
  sawhorse exec -- sh -c 'kubectl apply -f pool.yaml && sawhorse skip 5m && kubectl get nodes'
  sawhorse exec --feature-gates NodeOverlay=true --controller-flag log-level=debug -- go test ./e2e
  sawhorse exec --provider provider.yaml -- go test ./e2e`,
		RunE: func(cmd *cobra.Command, args []string) error { return runExec(cmd, opts, lean, args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	flags.AddFlagSet(controllerFlags(&opts))
	flags.StringVar(&opts.Clock, "clock", launch.SkipClock, "the `type` of clock: skip or real")
	flags.StringVar(&opts.FeatureGates, "feature-gates", "", "Karpenter's feature `gates`; NodeRepair, StaticCapacity and CapacityBuffer are on by default")
	addControllerFlag(flags, &opts.ControllerArgs)
	flags.BoolVar(&lean, "lean", false, "make the API server quicker, without OpenAPI documents and with managed fields only on applied objects")
	return cmd
}

func runExec(cmd *cobra.Command, opts launch.Options, lean bool, args []string) error {
	if len(args) == 0 {
		return errors.New("name a command, as in `sawhorse exec -- go test ./e2e`")
	}
	launcher, err := launch.New(opts, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	launcher.Embedded.Lean = lean
	if _, err := exec.LookPath(args[0]); err != nil {
		explain(err, cmd.ErrOrStderr())
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return commandNotFound
		}
		return commandCannotRun
	}
	surviveBrokenPipes()
	status, err := playground.Exec(launcher, exec.Command(args[0], args[1:]...), stopSignals(), cmd.ErrOrStderr())
	if errors.Is(err, context.Canceled) {
		return interrupted
	}
	return cmp.Or(err, error(exitStatus(status)))
}
