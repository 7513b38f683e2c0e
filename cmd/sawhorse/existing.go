package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/job"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/work"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// existingFlags name an existing cluster, and limit what a run may do there.
type existingFlags struct {
	kubeconfig, context string
	maxNodes            int
	allowDisruptive     bool
}

func (f *existingFlags) flagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Var((*pathFlag)(&f.kubeconfig), "kubeconfig", "the `file` that has the context (default $KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&f.context, "context", "", "the `name` of an existing cluster's context; the current one is never assumed")
	flags.IntVar(&f.maxNodes, "max-nodes", existing.DefaultMaxNodes, "skip specs that need more than `n` nodes there, and abort a run that has more")
	flags.BoolVar(&f.allowDisruptive, "allow-disruptive", false, "also run specs that stall or restart Karpenter there, for every NodePool")
	return flags
}

func (f *existingFlags) connect(file providerfile.File) (*existing.Connection, error) {
	return existing.Connect(cmp.Or(f.kubeconfig, file.Kubeconfig), cmp.Or(f.context, file.Context))
}

// firstGiven returns the first flag of a set that the user gave, or nothing.
func firstGiven(given, among *pflag.FlagSet) (name string) {
	given.Visit(func(f *pflag.Flag) {
		if name == "" && among.Lookup(f.Name) != nil {
			name = "--" + f.Name
		}
	})
	return name
}

// checkExisting refuses flags that would be ignored, so that nobody takes a run on the fake cloud for one on theirs.
func (f *runFlags) checkExisting(given *pflag.FlagSet) error {
	if f.cluster != existingCluster {
		if name := firstGiven(given, new(existingFlags).flagSet()); name != "" {
			return fmt.Errorf("%s is for an existing cluster; add --cluster existing", name)
		}
		if name := firstGiven(given, new(providerFlags).flagSet()); name != "" && f.provider == "" {
			return fmt.Errorf("%s describes a provider; add --cluster existing, or --provider", name)
		}
		return nil
	}
	switch {
	case f.existing.maxNodes < 1:
		return fmt.Errorf("--max-nodes must be 1 or more, not %d", f.existing.maxNodes)
	case f.clock == skipClock:
		return errors.New("the clock cannot skip on an existing cluster; use the real clock, or the embedded cluster")
	case f.procs > 1:
		return errors.New("a cluster runs one spec at a time; to use several existing ones, give each a --shard")
	case f.keep:
		return errors.New("--keep would leave nodes running on an existing cluster; a failed spec's history is in the artifacts")
	case f.karpenter != "" || f.kindNodeImage != "":
		return errors.New("an existing cluster has its own Karpenter and nodes; leave out --karpenter and --kind-node-image")
	}
	return nil
}

// survey reads the user's files, and then looks at the cluster and prints what it finds.
func (f *runFlags) survey(ctx context.Context, gates map[string]bool, out io.Writer) (providerfile.Resolved, *existing.Survey, error) {
	described, unreadable := f.described.describe(f.file)
	connection, unreachable := f.existing.connect(f.file)
	if err := errors.Join(unreadable, unreachable); err != nil {
		return described, nil, err
	}
	controller := described.Controller
	survey, err := connection.Survey(ctx, existing.Request{
		Provider:   described.Provider(),
		Deployment: strings.Trim(controller.Namespace+"/"+controller.Deployment, "/"),
		Karpenter:  controller.KarpenterRelease,
		Declared:   provider.Settings{FeatureGates: lo.Assign(controller.FeatureGates, gates), Flags: controller.Flags},
		MaxNodes:   f.existing.maxNodes, AllowDisruptive: f.existing.allowDisruptive,
	})
	if ctx.Err() != nil {
		return described, nil, interrupted
	} else if err != nil {
		return described, nil, err
	}
	if described.Class.GetKind() == "KWOKNodeClass" && len(described.Repairs) == 0 && !selection.Before(survey.Rules.Karpenter, "v1.15.0") {
		described.Repairs = simulatedRepairs(described.File)
		survey.Rules.Provider.Repairs = described.Policies()
	}
	maps.Copy(survey.Rules.Why, untimed(described.File))
	survey.Print(out)
	return described, survey, survey.Err()
}

// simulatedRepairs are those for which Karpenter's own suites need no flag either. Its KWOK provider and ours share them.
func simulatedRepairs(file providerfile.File) []providerfile.Repair {
	return lo.FilterMap(kwok.RepairPolicies(false), func(policy provider.RepairPolicy, _ int) (providerfile.Repair, bool) {
		repair, named := providerfile.RepairOf(policy), file.Named(policy.Reboot)
		return repair, (policy.Condition == "KWOKUnhealthy" || policy.Reboot) && (named.Type == "" || repair.Covers(named))
	})
}

// runExisting compiles nothing, since on the real clock this program can be its own worker.
func (f *runFlags) runExisting(ctx context.Context, opts runner.Options, run func(runner.Options) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	described, survey, err := f.survey(ctx, opts.Setup.FeatureGates, opts.Out)
	if err != nil {
		return err
	}
	opts.Setup.FeatureGates = nil // they say what is, and override nothing
	foreign := &job.Foreign{KubeletFaults: survey.KubeletFaults, Context: survey.Context}
	if survey.Logger != nil {
		foreign.Deployment = survey.Logger.String()
	}
	opts.Prepare = func(context.Context, int) (runner.Backend, error) {
		return runner.Backend{
			Karpenter: survey.Rules.Karpenter, Foreign: foreign, ClosingTakes: survey.Rules.Provider.Timeouts.CleanUp,
			Worker: self, WorkerArgs: []string{workCommand().Name()}, WorkerEnv: os.Environ(), // for the kubeconfig's credential plugin
			Start: func(ctx context.Context, launch runner.Launch) (cluster.Cluster, error) {
				return survey.Open(ctx, launch.Run, launch.Settings, opts.Out)
			},
		}, nil
	}
	return runForeign(described, survey.Rules, opts, run)
}

func workCommand() *cobra.Command {
	return &cobra.Command{Use: "work", Hidden: true, RunE: func(_ *cobra.Command, args []string) error { return work.Do(args) }}
}
