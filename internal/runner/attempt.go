package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/job"
)

// graceToSave is how long an interrupted worker has to save its history.
var graceToSave = 15 * time.Second

// clocked is a cluster with a clock, on which it must start the worker itself.
type clocked interface {
	Run(ctx context.Context, spec proc.Spec) (*proc.Process, error)
}

// diagnosed is a cluster that can name the process that holds it up.
type diagnosed interface {
	Hung(ctx context.Context) error
}

// limit is generous, since it is there for hangs: a spec that merely waits in vain fails by its own time budgets.
func (o Options) limit(t turn) time.Duration {
	switch {
	case o.Watchdog > 0:
		return o.Watchdog
	case o.RealTime:
		return 10*time.Minute + 3*t.spec.Takes
	default:
		return max(10*time.Minute, t.spec.Takes)
	}
}

// attempt runs a spec. An error means that it could not be started, which is no verdict on it.
func (l *lane) attempt(ctx context.Context, t turn) (report.Spec, error) {
	name := "specs/" + strings.ReplaceAll(t.spec.Key(), "/", "_")
	if t.repetition > 0 {
		name += fmt.Sprintf(".%d", t.repetition)
	}
	name, err := l.Artifacts.Mkdir(name)
	if err != nil {
		return report.Spec{}, fmt.Errorf("making a directory for %s: %w", t.spec.Key(), err)
	}
	dir, began := l.Artifacts.Path(name), time.Now()
	logs := []excerpt{
		beginExcerpt(l.cluster.ControllerLog(), filepath.Join(dir, artifacts.ControllerLog)),
		beginExcerpt(l.cluster.CloudLog(), filepath.Join(dir, artifacts.CloudLog)),
	}
	worker, err := l.startWorker(ctx, t, dir)
	if err != nil {
		return report.Spec{}, fmt.Errorf("starting %s: %w", t.spec.Key(), err)
	}
	result := l.await(ctx, t, worker, dir)

	result.WallSeconds, result.Dir = time.Since(began).Seconds(), name
	if result.State == report.Failed {
		result.Failure = new(lo.FromPtr(result.Failure))
		result.Failure.Rerun = l.Rerun(t.spec.Key(), t.seed)
	}
	for _, log := range logs {
		if err := log.save(); err != nil {
			result.Notes = append(result.Notes, "a log was not saved: "+err.Error())
		}
	}
	return result, nil
}

func (l *lane) startWorker(ctx context.Context, t turn, dir string) (*proc.Process, error) {
	text, err := json.MarshalIndent(job.Job{
		Key: t.spec.Key(), Run: l.id, Seed: t.workerSeed(), Dir: dir,
		Kubeconfig: l.cluster.Kubeconfig(), Control: l.control.Path(), ControllerLog: l.cluster.ControllerLog(),
		RealTime: l.RealTime, Settings: t.settings, Nodes: l.Setup.Nodes, KeepFailed: l.Keep != nil, Foreign: l.backend.Foreign,
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, job.JobFile)
	if err := os.WriteFile(file, text, 0o644); err != nil {
		return nil, err
	}
	spec := proc.Spec{
		Name: "the worker", Path: l.backend.Worker, Args: slices.Concat(l.backend.WorkerArgs, []string{file}), Env: l.backend.WorkerEnv,
		Dir: dir, Log: filepath.Join(dir, artifacts.SpecLog),
	}
	if onClock, ok := l.cluster.(clocked); ok {
		return onClock.Run(ctx, spec)
	}
	return proc.Start(spec)
}

// await returns the worker's result, or stands in for it if the worker crashes or has to be stopped.
func (l *lane) await(ctx context.Context, t turn, worker *proc.Process, dir string) report.Spec {
	select {
	case <-worker.Done():
		result, err := readResult(dir)
		if err != nil {
			crash := worker.Failure(fmt.Sprintf("ended without a result (%v)", lo.CoalesceOrEmpty(worker.Wait(), err)))
			return report.Spec{State: report.Failed, Reason: crash.Error(), LeftOver: true}
		}
		return result

	case <-time.After(l.limit(t)):
		reason := fmt.Errorf("the watchdog stopped it after %s of real time; --watchdog (WATCHDOG) allows more", l.limit(t))
		culprit := l.hung(ctx)
		result := l.interrupt(worker, dir, report.Failed, errors.Join(reason, culprit).Error())
		if culprit != nil {
			if err := l.hung(ctx); err != nil { // with the worker gone, it is a component that hangs
				l.breakDown(err)
			}
		}
		return result

	case <-ctx.Done():
		if broke := l.broke.Load(); broke != nil {
			headline, _, _ := strings.Cut((*broke).Error(), "\n") // the run's error has the rest
			headline, _, _ = strings.Cut(headline, ". The end of ")
			return l.interrupt(worker, dir, report.Failed, "its cluster broke: "+headline)
		}
		stopped := errors.Is(context.Cause(ctx), errStopped)
		return l.interrupt(worker, dir, report.Skipped, "not finished: "+lo.Ternary(stopped, errStopped.Error(), interrupted))
	}
}

func (l *lane) hung(ctx context.Context) error {
	cluster, ok := l.cluster.(diagnosed)
	if !ok {
		return nil
	}
	err := cluster.Hung(ctx)
	return lo.Ternary(ctx.Err() == nil, err, nil)
}

// interrupt ends the worker, and returns what it could save under the runner's own verdict.
func (l *lane) interrupt(worker *proc.Process, dir string, state report.State, reason string) report.Spec {
	_ = worker.Signal(os.Interrupt) // if that fails, it is killed
	select {
	case <-worker.Done():
	case <-time.After(graceToSave):
	case <-l.ending.Done():
	}
	worker.Kill()

	saved, _ := readResult(dir)
	result := report.Spec{State: state, Reason: reason, LeftOver: true, Started: saved.Started, ClusterSeconds: saved.ClusterSeconds}
	if state == report.Failed && saved.Failure != nil {
		result.Failure = saved.Failure
		result.Failure.Location = "" // that of an interruption is the framework's, not the spec's
	}
	return result
}

func readResult(dir string) (report.Spec, error) {
	text, err := os.ReadFile(filepath.Join(dir, artifacts.ResultFile))
	if err != nil {
		return report.Spec{}, err
	}
	var result report.Spec
	if err := json.Unmarshal(text, &result); err != nil {
		return report.Spec{}, fmt.Errorf("reading %s: %w", artifacts.ResultFile, err)
	}
	return result, result.Validate()
}
