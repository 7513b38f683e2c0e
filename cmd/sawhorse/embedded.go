package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/internal/build"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/embedded"
	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
	"github.com/karpenter-sawhorse/sawhorse/internal/proc"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
)

// addEmbeddedTo adds only the flags that describe an embedded cluster.
func (f *clusterFlags) addEmbeddedTo(flags *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.addTo(all, "")
	flags.AddFlag(all.Lookup("karpenter"))
	flags.AddFlag(all.Lookup("provider"))
}

// buildEmbedded compiles what the embedded cluster needs, and returns the options that follow from the flags.
func (f *clusterFlags) buildEmbedded(ctx context.Context, wanted build.Options) (opts embedded.Options, err error) {
	if f.provider != "" {
		return f.buildProvider(ctx, wanted)
	}
	wanted.Karpenter = f.karpenter
	opts.Binaries, err = build.Local(ctx, wanted)
	return opts, err
}

// buildProvider is buildEmbedded for another provider's controller. What it can check, it checks before it compiles.
func (f *clusterFlags) buildProvider(ctx context.Context, wanted build.Options) (opts embedded.Options, err error) {
	controller := f.file.Controller
	opts.Provider = &embedded.Provider{Args: controller.Args, Env: controller.Env}
	if err := opts.Provider.Check(); err != nil {
		return opts, fmt.Errorf("%s: %w", f.provider, err)
	}
	wanted.Provider = &build.Provider{Package: controller.Package, Dir: controller.Dir}
	if controller.Module != "" {
		if *wanted.Provider, err = build.Fetch(ctx, controller.Module, controller.Package); err != nil {
			return opts, err
		}
	}
	for _, path := range controller.CRDs {
		if !filepath.IsAbs(path) {
			path = filepath.Join(wanted.Provider.Dir, path)
		}
		if err := opts.Provider.ReadCRDs(path); err != nil {
			return opts, err
		}
	}
	if f.file.NodeClass != (providerfile.Source{}) { // only specs need one
		described, err := f.file.Resolve()
		if err != nil {
			return opts, err
		}
		if err := opts.Provider.CheckKind(described.Class.GroupVersionKind().GroupKind()); err != nil {
			return opts, fmt.Errorf("%s: %w", f.provider, err)
		}
		for _, taint := range lo.FromPtr(described.Pool).Spec.Template.Spec.StartupTaints {
			opts.CloudArgs = append(opts.CloudArgs, "--lift-taint="+taint.Key)
		}
	}
	opts.Binaries, err = build.Local(ctx, wanted)
	return opts, err
}

// embedded prepares embedded clusters for specs.
func (f *clusterFlags) embedded(ctx context.Context, realTime, keep bool, fleet int, out io.Writer) (runner.Backend, error) {
	common, err := f.buildEmbedded(ctx, build.Options{Progress: out})
	common.RealTime, common.Lean, common.Fleet = realTime, !keep, fleet
	return runner.Backend{
		Karpenter: common.Binaries.Karpenter.String(),
		Worker:    common.Binaries.Worker,
		WorkerEnv: embedded.RuntimeEnv(),
		Start: func(ctx context.Context, launch runner.Launch) (cluster.Cluster, error) {
			opts := common
			opts.Dir, opts.Settings = launch.Dir, launch.Settings
			opts.Cores = proc.AllowedCores().Share(launch.Number, launch.Of)
			return embedded.Start(ctx, opts)
		},
	}, err
}

// startEmbedded starts the cluster that a record describes, and records which Karpenter that has.
func (f *clusterFlags) startEmbedded(ctx context.Context, wanted build.Options, record *playground.Record) (*embedded.Cluster, error) {
	wanted.NoWorker = true
	opts, err := f.buildEmbedded(ctx, wanted)
	if err != nil {
		return nil, err
	}
	record.Karpenter = opts.Binaries.Karpenter.String()
	opts.Dir, opts.RealTime, opts.Settings = record.Logs, record.RealTime, *record.Settings
	return embedded.Start(ctx, opts)
}
