package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

const (
	// These are the statuses that a shell gives.
	commandCannotRun exitStatus = 126
	commandNotFound  exitStatus = 127
	// graceToEnd is how long a command has to end once its cluster is gone.
	graceToEnd = 10 * time.Second
)

// execGates are those that Karpenter's own suites need.
var execGates = map[string]bool{"NodeRepair": true, "StaticCapacity": true, "CapacityBuffer": true}

type execFlags struct {
	clusterFlags
	clock, featureGates string
	controllerFlags     []string
}

func execCommand() *cobra.Command {
	var f execFlags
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
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.SetInterspersed(false)
	f.addEmbeddedTo(flags)
	flags.StringVar(&f.clock, "clock", skipClock, "the `type` of clock: skip or real")
	flags.StringVar(&f.featureGates, "feature-gates", "", "Karpenter's feature `gates`; NodeRepair, StaticCapacity and CapacityBuffer are on by default")
	flags.StringArrayVar(&f.controllerFlags, "controller-flag", nil, "one of Karpenter's other flags, as `name=value`; may be repeated")
	return cmd
}

// record checks every flag, and touches nothing.
func (f *execFlags) record(args []string) (playground.Record, error) {
	if len(args) == 0 {
		return playground.Record{}, errors.New("name a command, as in `sawhorse exec -- go test ./e2e`")
	}
	if f.clock != skipClock && f.clock != realClock {
		return playground.Record{}, fmt.Errorf("unknown clock %q; the choices are skip and real", f.clock)
	}
	if err := f.check(); err != nil {
		return playground.Record{}, err
	}
	gates, err := parseGates(f.featureGates, f.karpenter)
	if err != nil {
		return playground.Record{}, err
	}
	dashed := lo.Map(f.controllerFlags, func(flag string, _ int) string { return "--" + strings.TrimLeft(flag, "-") })
	flags, err := playground.ControllerFlags(dashed, io.Discard)
	// The command's own tests may know the tolerations, so they are the same on both clocks.
	settings := provider.Settings{FeatureGates: lo.Assign(execGates, gates), Flags: flags, Repairs: kwok.RepairPolicies(false)}
	return playground.Record{RealTime: f.clock == realClock, Settings: &settings}, err
}

func (f *execFlags) run(cmd *cobra.Command, args []string) error {
	wanted, err := f.record(args)
	if err != nil {
		return err
	}
	notices := cmd.ErrOrStderr()
	if _, err := exec.LookPath(args[0]); err != nil {
		fmt.Fprintln(notices, "Error:", err)
		return lo.Ternary(errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist), commandNotFound, commandCannotRun)
	}
	store, err := playground.OpenStore()
	if err != nil {
		return err
	}
	host := &playground.Host{Store: store}
	if _, err := host.List(cmd.Context(), notices); err != nil { // to clear away those that have died
		return err
	}
	claim, err := host.ClaimNumbered("exec", wanted)
	if err != nil {
		return err
	}

	surviveBrokenPipes()
	signals := stopSignals()
	command := exec.Command(args[0], args[1:]...)
	var started *embedded.Cluster
	err = untilSignal(cmd.Context(), signals, func(ctx context.Context) (err error) {
		if started, err = f.startEmbedded(ctx, build.Options{Progress: notices}, &claim.Record); err != nil || wanted.RealTime {
			return err
		}
		return putOnClock(ctx, command, started, notices)
	})
	if started == nil {
		return cmp.Or(claim.Release(nil), err)
	}

	serving, stop := context.WithCancel(cmd.Context())
	defer host.Wait()
	defer stop()
	record, serveErr := host.Serve(serving, claim, started)
	if err := cmp.Or(err, serveErr); err != nil {
		return err
	}
	fmt.Fprintf(notices, "The cluster %s is up, with Karpenter %s\nLogs: %s\n", record.Name, record.Karpenter, record.Logs)
	command.Env = append(command.Environ(), clientcmd.RecommendedConfigPathEnvVar+"="+record.Kubeconfig)

	began, beganInCluster := time.Now(), started.Now()
	err = supervise(started.Lifetime(), command, signals)
	if cause := context.Cause(started.Lifetime()); cause != nil {
		host.Wait()
		_, _ = host.List(cmd.Context(), io.Discard) // or the next command would report the cause again
		return fmt.Errorf("the cluster ended before the command did: %w", cause)
	}
	if !wanted.RealTime {
		fmt.Fprintf(notices, "%s of the cluster's time passed in %s\n",
			started.Now().Sub(beganInCluster).Round(time.Second), time.Since(began).Round(time.Second))
	}
	return err
}

// untilSignal does work that a signal cancels, and then leaves the signals to the caller.
func untilSignal(ctx context.Context, signals <-chan os.Signal, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() { err = work(ctx); close(done) }()
	select {
	case <-done:
		return err
	case <-signals:
		cancel()
		<-done
		return interrupted
	}
}

// putOnClock makes the command's go the clock's, and lets time skip while anything that that has compiled runs.
func putOnClock(ctx context.Context, command *exec.Cmd, started *embedded.Cluster, notices io.Writer) error {
	started.Clock().FollowNewcomers()
	command.Env = append(command.Environ(), started.Clock().Env())
	tools, err := toolchain.Find(ctx)
	if err != nil {
		if !errors.Is(err, exec.ErrNotFound) && ctx.Err() == nil { // a release needs no Go
			fmt.Fprintf(notices, "Warning: what go compiles will not be on the clock: %v\n", err)
		}
		return nil
	}
	if filepath.Base(command.Path) == "go" { // it was found on the PATH of before
		command.Path = filepath.Join(tools.Root(), "bin", "go")
	}
	settings, err := tools.UserEnv(started.TempDir())
	command.Env = append(command.Env, settings...)
	return err
}

// supervise runs the command to its end, which it brings about if ctx ends first, and returns its exit status.
func supervise(ctx context.Context, command *exec.Cmd, signals <-chan os.Signal) error {
	child, err := proc.StartCommand(command)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		child.Forward(syscall.SIGTERM)
		time.AfterFunc(graceToEnd, child.Kill)
	})()
	for {
		select {
		case signal := <-signals:
			child.Forward(signal.(syscall.Signal))
		case <-child.Done():
			return exitStatus(child.Status())
		}
	}
}
