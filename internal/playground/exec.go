package playground

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/build/toolchain"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// graceToEnd is how long a command has to end once its cluster is gone.
const graceToEnd = 10 * time.Second

// execGates are those that Karpenter's own suites need.
var execGates = map[string]bool{"NodeRepair": true, "StaticCapacity": true, "CapacityBuffer": true}

// Exec runs a command on an embedded cluster of its own, and returns its exit status. A signal is passed on to the
// command or, before that has begun, ends Exec with context.Canceled.
func Exec(l *launch.Launcher, command *exec.Cmd, signals <-chan os.Signal, notices io.Writer) (status int, err error) {
	ctx, stopListening := untilSignal(signals)
	defer func() { _ = stopListening() }()
	store, err := OpenStore()
	if err != nil {
		return 0, err
	}
	host := &Host{Store: store}
	if _, err := host.List(ctx, notices); err != nil { // to clear away those that have died
		return 0, err
	}
	defaults := provider.Settings{FeatureGates: execGates}
	if l.Provider == "" { // the command's own tests may know the tolerations, so they are the same on both clocks
		defaults.Repairs = kwok.RepairPolicies(false)
	}
	claim, err := host.ClaimNumbered("exec", Describe(l, defaults))
	if err != nil {
		return 0, err
	}
	var started *embedded.Cluster
	if err = l.Prepare(ctx, launch.Plan{}); err == nil {
		started, err = l.StartEmbedded(ctx, cluster.Request{Dir: claim.Logs, Settings: *claim.Settings})
	}
	if err != nil {
		return 0, cmp.Or(claim.Release(nil), ctx.Err(), err)
	}

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer host.Wait()
	defer stop()
	claim.Karpenter = l.Version
	record, err := host.Serve(serving, claim, started)
	if err == nil && !l.RealTime() {
		err = putOnClock(ctx, command, started, notices)
	}
	if err := cmp.Or(stopListening(), err); err != nil {
		return 0, err
	}
	fmt.Fprintf(notices, "The cluster %s is up, with Karpenter %s\nLogs: %s\n", record.Name, record.Karpenter, record.Logs)
	command.Env = append(command.Environ(), clientcmd.RecommendedConfigPathEnvVar+"="+record.Kubeconfig)

	began, beganInCluster := time.Now(), started.Now()
	status, err = supervise(started.Lifetime(), command, signals)
	if cause := context.Cause(started.Lifetime()); cause != nil {
		host.Wait()
		_, _ = host.List(serving, io.Discard) // or the next command would report the cause again
		return 0, fmt.Errorf("the cluster ended before the command did: %w", cause)
	}
	if !l.RealTime() {
		fmt.Fprintf(notices, "%s of the cluster's time passed in %s\n",
			started.Now().Sub(beganInCluster).Round(time.Second), time.Since(began).Round(time.Second))
	}
	return status, err
}

// untilSignal returns a context that a signal ends. Stop leaves further signals to the caller, and fails if one came.
func untilSignal(signals <-chan os.Signal) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	signalled := make(chan error)
	go func() {
		defer close(signalled)
		select {
		case <-signals:
			cancel()
			signalled <- context.Canceled
		case <-ctx.Done():
		}
	}()
	return ctx, func() error { cancel(); return <-signalled }
}

// putOnClock has the command use the clock's go. Time then skips while a program that it has compiled is running.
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
	if filepath.Base(command.Path) == "go" { // it was looked up before the PATH changed
		command.Path = filepath.Join(tools.Root(), "bin", "go")
	}
	settings, err := tools.UserEnv(started.TempDir())
	command.Env = append(command.Env, settings...)
	return err
}

// supervise runs the command to its end, which it brings about if ctx ends first, and returns its exit status.
func supervise(ctx context.Context, command *exec.Cmd, signals <-chan os.Signal) (int, error) {
	child, err := proc.StartCommand(command)
	if err != nil {
		return 0, err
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
			return child.Status(), nil
		}
	}
}
