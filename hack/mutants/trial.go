package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
)

// The real time that one spec may take, and all the specs of one mutant.
const (
	specLimit   = 5 * time.Minute
	mutantLimit = 15 * time.Minute
)

const crdDir = "pkg/apis/crds"

// runFunc runs specs on a new cluster until one fails, and writes their artifacts to dir.
type runFunc func(ctx context.Context, specs []framework.Spec, dir string) (report.Report, error)

// compile prepares all that specs need to run on a build.
func compile(ctx context.Context, b build, karpenter, dir string, cover bool) (*launch.Launcher, error) {
	// The copy keeps its path from run to run, so that the controller is linked only if it has changed.
	tree := filepath.Join(dir, ".karpenter")
	// Karpenter embeds its CRDs for its tests, so a change of one would compile all of it. Only the cluster needs that.
	code := lo.OmitBy(b.files, func(name, _ string) bool { return path.Dir(name) == crdDir })
	crds := lo.MapKeys(lo.OmitByKeys(b.files, lo.Keys(code)), func(_, name string) string { return path.Base(name) })
	if err := errors.Join(os.RemoveAll(tree), os.CopyFS(tree, os.DirFS(karpenter)), writeFiles(tree, code)); err != nil {
		return nil, err
	}
	l, err := launch.New(launch.Options{Karpenter: tree, Cover: cover}, os.Stderr)
	if err != nil {
		return nil, err
	}
	l.Embedded.Lean = true
	if err := l.Prepare(ctx, launch.Plan{Clusters: 1, Worker: true}); err != nil {
		return nil, err
	}
	return l, writeFiles(l.Embedded.Binaries.CRDs, crds)
}

// planted turns on one of a build's mutants, or with the empty name none.
func planted(l launch.Launcher, name string) *launch.Launcher {
	l.Embedded.ControllerEnv = append(slices.Clone(l.Embedded.ControllerEnv), variable+"="+name)
	return &l
}

// lane is one of the clusters that run side by side, each on cores of its own.
type lane struct{ number, of int }

func runnerOf(l *launch.Launcher, seed int64, in lane) runFunc {
	start := func(ctx context.Context, request cluster.Request) (cluster.Cluster, error) {
		request.Number, request.Of = in.number, in.of
		return l.Start(ctx, request)
	}
	return func(ctx context.Context, specs []framework.Spec, dir string) (report.Report, error) {
		loop := runner.Options{
			Specs: specs, Setup: report.Setup{Cluster: l.Cluster, Clock: l.Clock, Procs: 1, Seed: &seed},
			Start: start, Complete: l.Complete, Watchdog: specLimit, Out: io.Discard,
			Prepare: func(context.Context, int) (runner.Prepared, error) {
				return runner.Prepared{Karpenter: l.Version, Worker: []string{l.Worker}, WorkerEnv: embedded.RuntimeEnv()}, nil
			},
			InOrder: true, Survive: true, Enough: func(spec report.Spec) bool { return spec.State == report.Failed },
		}
		return page.Publish(dir, io.Discard, func(dir *artifacts.Dir) (report.Report, error) { return runner.Run(ctx, loop, dir), nil })
	}
}

// baseline tells whether specs pass without any mutant, and runs none twice.
type baseline struct {
	run    runFunc
	dir    string
	passed map[string]bool
}

func (b *baseline) passes(ctx context.Context, spec framework.Spec) (bool, error) {
	if passed, known := b.passed[spec.Key()]; known {
		return passed, nil
	}
	outcome, err := b.run(ctx, []framework.Spec{spec}, filepath.Join(b.dir, strings.ReplaceAll(spec.Key(), "/", "_")))
	if err == nil && outcome.Problem() != "" {
		err = fmt.Errorf("running %s without a mutant: %s", spec.Key(), outcome.Problem())
	}
	if err != nil {
		return false, err
	}
	b.passed[spec.Key()] = outcome.Specs[0].Verdict() == report.Passed || outcome.Specs[0].Verdict() == report.KnownBug
	return b.passed[spec.Key()], nil
}

// try runs specs on a mutant until one fails that passes without it.
func try(ctx context.Context, run runFunc, without *baseline, specs []framework.Spec, dir string) (result, error) {
	r := result{Verdict: survived}
	limited, cancel := context.WithTimeout(ctx, mutantLimit)
	defer cancel()
	for len(specs) > 0 && limited.Err() == nil {
		outcome, err := run(limited, specs, dir)
		if err == nil && outcome.Error != "" && outcome.Error != report.NothingTested && limited.Err() == nil {
			err = errors.New(outcome.Error)
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return result{}, err
		}
		r.Passed += len(outcome.In(report.Passed)) + len(outcome.In(report.KnownBug))
		failure, i, failed := lo.FindIndexOf(outcome.Specs, func(spec report.Spec) bool { return spec.State == report.Failed })
		if !failed {
			break
		}
		if passes, err := without.passes(ctx, specs[i]); err != nil || passes {
			r.Verdict, r.Spec, r.Reason = caught, failure.Key(), oneLine(failure.Reason, 300)
			return r, err
		}
		r.FailAnyway, specs = append(r.FailAnyway, failure.Key()), specs[i+1:]
	}
	return r, nil
}
