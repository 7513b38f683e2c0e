package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/internal/playground"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// The kinds of cluster and of clock.
const (
	embeddedCluster = "embedded"
	kindCluster     = "kind"
	existingCluster = "existing"
	skipClock       = "skip"
	realClock       = "real"
)

// mostRepeats keeps a slip of the finger from filling the memory with results to come.
const mostRepeats = 1000

// clusterFlags say what to run on.
type clusterFlags struct {
	cluster, karpenter, kindNodeImage, provider string
	// file is the provider's, once check has read it.
	file providerfile.File
	// mayExist is set for a command that can use a cluster that Sawhorse did not make.
	mayExist bool
}

func (f *clusterFlags) addTo(flags *pflag.FlagSet, clusterUsage string) {
	flags.StringVar(&f.cluster, "cluster", "", clusterUsage)
	flags.Var((*pathFlag)(&f.karpenter), "karpenter", "test the checkout of Karpenter in this `dir` instead of the release")
	flags.StringVar(&f.kindNodeImage, "kind-node-image", "", "the `image` of Kind's node, which decides the version of Kubernetes")
	flags.Var((*pathFlag)(&f.provider), "provider", "test the provider that this `file` describes instead of the fake cloud")
}

func (f *clusterFlags) check() (err error) {
	if f.provider != "" {
		if f.file, err = providerfile.Load(f.provider); err != nil {
			return err
		}
	}
	switch f.cluster {
	case "", embeddedCluster, kindCluster:
		return f.checkProvider()
	case existingCluster:
		return lo.Ternary(f.mayExist, nil, errors.New("only run, doctor and clean take an existing cluster; the choices here are embedded and kind"))
	}
	return fmt.Errorf("unknown cluster %q; the choices are embedded, kind and existing", f.cluster)
}

// checkProvider is for a cluster that Sawhorse makes.
func (f *clusterFlags) checkProvider() error {
	switch {
	case f.provider == "":
		return nil
	case f.cluster == kindCluster:
		return errors.New("only the fake cloud runs on Kind; give --provider the embedded cluster, or an existing one")
	case f.karpenter != "":
		return errors.New("a provider's controller is built with the Karpenter in its own go.mod; leave out --karpenter")
	case f.file.Controller.Package == "":
		return fmt.Errorf("%s names no controller.package to run on the embedded cluster; add one, or use --cluster existing", f.provider)
	}
	return nil
}

type runFlags struct {
	selectionFlags
	clusterFlags
	existing                       existingFlags
	described                      providerFlags
	clock, featureGates, artifacts string
	procs, repeat                  int
	seed                           int64
	keep                           bool
	watchdog                       time.Duration
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run specs against Karpenter",
		Long: `Run specs against Karpenter on the fake cloud, or against a provider of your own.

The exit status is 0 if nothing failed, 1 if a spec failed, 2 for bad usage, an empty
selection or a failed set-up, and 130 if the run was interrupted.`,
		Example: `  sawhorse run --labels smoke
  sawhorse run --suite repair,drift --procs 2
  sawhorse run --focus '^repair-02$' --karpenter ../karpenter
  sawhorse run --cluster kind --shard 1/4
  sawhorse run --cluster existing --context e2e --default-nodeclass nodeclass.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.addTo(cmd.Flags())
	return cmd
}

func (f *runFlags) addTo(flags *pflag.FlagSet) {
	flags.SortFlags, f.mayExist = false, true
	f.selectionFlags.addTo(flags)
	f.clusterFlags.addTo(flags, "the `type` of cluster: embedded (the default), kind or existing")
	flags.StringVar(&f.clock, "clock", "", "the `type` of clock: skip (the default) or real (the only one on other clusters)")
	flags.IntVar(&f.procs, "procs", 0, "run `n` clusters side by side (default 1, or up to 4 for a long run on the skipping clock)")
	flags.StringVar(&f.featureGates, "feature-gates", "", "override these `gates` in every spec, such as NodeRepair=false; on an existing cluster, declare them")
	flags.Var((*pathFlag)(&f.artifacts), "artifacts", "write the results to this `dir` (default "+artifacts.DefaultName+")")
	flags.BoolVar(&f.keep, "keep", false, "leave a failed spec's cluster up until sawhorse down, and keep Kind's others for reuse")
	flags.IntVar(&f.repeat, "repeat", 0, "run each spec `n` times, in random order, and print its failure rate")
	flags.Int64Var(&f.seed, "seed", 0, "repeat the order, names and fault choices of the run with this `seed` (default random)")
	flags.DurationVar(&f.watchdog, "watchdog", 0, "stop a spec after this much real `time`, such as 30m (default 10m or more, by spec)")
	flags.AddFlagSet(f.existing.flagSet())
	flags.AddFlagSet(f.described.flagSet())
}

func (f *runFlags) run(cmd *cobra.Command) error {
	opts, err := f.options(cmd.Flags())
	if err != nil {
		return err
	}
	opts.Out = cmd.OutOrStdout()
	if !f.keep {
		ctx, hurry := interruptible(cmd.Context(), cmd.ErrOrStderr())
		return f.runSpecs(ctx, hurry, opts)
	}
	return hosting(cmd, func(ctx context.Context, hurry <-chan struct{}, host *playground.Host) error {
		opts.Keep = f.keeper(ctx, host, opts.RealTime, opts.Out)
		return f.runSpecs(ctx, hurry, opts)
	})
}

func (f *runFlags) runSpecs(ctx context.Context, hurry <-chan struct{}, opts runner.Options) error {
	opts.Hurry = hurry
	opts.Prepare = func(ctx context.Context, clusters int) (runner.Backend, error) {
		if f.cluster == kindCluster {
			return f.kind(ctx, clusters, f.keep, opts.Out)
		}
		return f.embedded(ctx, opts.RealTime, f.keep, fleetOf(opts.Specs, opts.Setup.Nodes), opts.Out)
	}
	run := func(opts runner.Options) error {
		return withArtifacts(f.artifacts, opts.Out, func(dir *artifacts.Dir) (report.Report, error) {
			opts.Artifacts = dir
			return runner.Run(ctx, opts), nil
		})
	}
	if f.cluster == existingCluster {
		return f.runExisting(ctx, opts, run)
	}
	if f.provider == "" {
		return run(opts)
	}
	described, err := f.described.describe(f.file)
	if err != nil {
		return err
	}
	f.file = described.File
	return runForeign(described, embeddedRules(described), opts, run)
}

// options checks every flag, and touches nothing.
func (f *runFlags) options(flags *pflag.FlagSet) (opts runner.Options, err error) {
	if err := f.check(); err != nil {
		return opts, err
	}
	if err := f.checkExisting(flags); err != nil {
		return opts, err
	}
	switch {
	case f.clock != "" && f.clock != skipClock && f.clock != realClock:
		return opts, fmt.Errorf("unknown clock %q; the choices are skip and real", f.clock)
	case f.cluster == kindCluster && f.clock == skipClock:
		return opts, errors.New("the clock cannot skip on Kind, whose Kubernetes is not compiled with it; use the real clock, or the embedded cluster")
	case flags.Changed("procs") && f.procs < 1:
		return opts, fmt.Errorf("procs is the number of clusters, and must be 1 or more, not %d", f.procs)
	case flags.Changed("repeat") && (f.repeat < 1 || f.repeat > mostRepeats):
		return opts, fmt.Errorf("repeat is how often each spec runs, and must be from 1 to %d, not %d", mostRepeats, f.repeat)
	case flags.Changed("watchdog") && f.watchdog <= 0:
		return opts, fmt.Errorf("watchdog must be a time such as 30m, not %s", f.watchdog)
	}
	if !flags.Changed("seed") {
		f.seed = rand.Int64N(1_000_000_000)
	}

	setup := report.Setup{Cluster: cmp.Or(f.cluster, embeddedCluster), Clock: cmp.Or(f.clock, skipClock), Seed: &f.seed, Repeat: f.repeat}
	switch f.cluster {
	case kindCluster:
		setup.Clock, setup.KindNodeImage = realClock, f.nodeImage()
	case existingCluster:
		setup.Clock = realClock
	}
	if setup.FeatureGates, err = parseGates(f.featureGates, f.karpenter); err != nil {
		return opts, err
	}
	specs, err := f.apply(&setup)
	realTime := setup.Clock == realClock
	// A provider's controller may share a fake of its cloud with any other copy of itself.
	if realTime || f.provider != "" {
		setup.Procs = cmp.Or(f.procs, 1)
	} else {
		setup.Procs = cmp.Or(f.procs, defaultProcs(len(specs), runtime.GOMAXPROCS(0)))
	}
	return runner.Options{
		Specs: specs, Setup: setup, RealTime: realTime, Repairs: kwok.RepairPolicies(realTime), Watchdog: f.watchdog,
		Rerun: func(key string, seed int64) string { return rerun(flags, key, seed) },
	}, err
}

// withArtifacts claims a directory for the making of a report, prints the report's summary and returns its status.
func withArtifacts(name string, out io.Writer, produce func(*artifacts.Dir) (report.Report, error)) error {
	dir, err := artifacts.Claim(name, report.Files()...)
	if err != nil {
		return err
	}
	if name == "" && dir.String() != artifacts.DefaultName {
		fmt.Fprintf(out, "Another run is using %s, so this one writes to %s\n", artifacts.DefaultName, dir)
	}
	result, err := produce(dir)
	if err != nil {
		return errors.Join(err, dir.Release())
	}
	html, err := page.Render(result, os.DirFS(dir.Path(".")))
	if err == nil {
		err = dir.WriteFile(report.HTMLFile, html)
	}
	err = errors.Join(err, dir.Release())
	fmt.Fprint(out, result.Summary(dir.String()))
	return cmp.Or(statusOf(result), err)
}
