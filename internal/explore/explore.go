// Package explore searches for bugs in Karpenter that no spec shows. It runs generated clusters and disturbed specs,
// keeps those that reach new code, and shrinks those that a judge accuses into bug reports.
package explore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/launch"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/stored"
	"github.com/karpenter-sawhorse/sawhorse/internal/rehearsal"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/command"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

// The sources to which a search can be confined.
const (
	Generated = "generated"
	Specs     = "specs"
)

// Options are the flags of sawhorse explore.
type Options struct {
	// For is the real time after which no new case starts.
	For time.Duration
	// Seed is random if it is nil, and Procs is chosen by the machine if it is zero.
	Seed  *int64
	Procs int
	// Source is Generated, Specs, or empty for both.
	Source string
	// Files, if there are any, are the user's manifests, from which every case starts. Stdin is read for one named -.
	Files []string
	Stdin io.Reader

	Karpenter, Shard, Corpus, Artifacts string
	// Watchdog is the real time that one case may take.
	Watchdog time.Duration
	// Replay gives the command that replays the finding in a directory.
	Replay func(dir string) string

	// Launcher, if set, is prepared, and takes the place of Karpenter. Enough, if set, is asked with the folder of each
	// finding that is confirmed, and may end the search.
	Launcher *launch.Launcher
	Enough   func(dir string) (bool, error)
}

// Run searches, prints its progress and the summary, and returns the report that it has written. An error means that
// there is no report.
func Run(ctx context.Context, opts Options, out io.Writer) (report.Report, error) {
	const mostByDefault = 4
	shard, err := selection.ParseShard(opts.Shard)
	if err != nil {
		return report.Report{}, err
	}
	if opts.Procs > command.MostProcs() {
		return report.Report{}, fmt.Errorf("this machine's memory holds at most %s, at a gigabyte each, not %d; lower --procs, "+
			"or split the search over machines with --shard", report.Count(command.MostProcs(), "cluster"), opts.Procs)
	}
	opts.Procs = cmp.Or(opts.Procs, min(runtime.GOMAXPROCS(0), command.MostProcs(), mostByDefault))
	opts.Seed = cmp.Or(opts.Seed, new(rand.Int64N(1_000_000_000))) //nolint:gosec // a seed is no secret
	from := &source{seed: *opts.Seed, shard: shard.Index, only: opts.Source}
	if len(opts.Files) > 0 {
		if from.theirs, err = readFiles(opts, out); err != nil {
			return report.Report{}, err
		}
	}
	if from.corpus, err = openCorpus(opts.Corpus); err != nil {
		return report.Report{}, err
	}
	defer from.corpus.close()
	launcher, err := opts.prepare(ctx, true, out)
	if err != nil {
		return report.Report{}, err
	}
	from.specs = disturbable(launcher.Version)
	return page.Publish(opts.Artifacts, out, func(dir *artifacts.Dir) (report.Report, error) {
		testers, err := benches(launcher, opts, lo.FromPtr(from.theirs).Cloud, dir)
		if err != nil {
			return report.Report{}, err
		}
		setup := setupOf(launcher, opts)
		if shard.Count > 1 {
			setup.Shard = report.Shard(shard)
		}
		fmt.Fprintf(out, "Searching for %s on %s: %s\n", report.Span(opts.For.Seconds()), report.Count(opts.Procs, "cluster"), setup)
		s := &search{source: from, known: stored.KnownBugs(), results: newResults(setup, dir, opts.Replay, out), enough: opts.Enough}
		return s.run(ctx, testers, opts.For), nil
	})
}

func (o Options) prepare(ctx context.Context, cover bool, out io.Writer) (*launch.Launcher, error) {
	if o.Launcher != nil {
		return o.Launcher, nil
	}
	launcher, err := launch.New(launch.Options{Karpenter: o.Karpenter, Cover: cover}, out)
	if err != nil {
		return nil, err
	}
	return launcher, launcher.Prepare(ctx, launch.Plan{Clusters: o.Procs, Worker: true})
}

func setupOf(launcher *launch.Launcher, opts Options) report.Setup {
	return report.Setup{Karpenter: launcher.Version, Cluster: launcher.Cluster, Clock: launcher.Clock, Procs: opts.Procs, Seed: opts.Seed}
}

func benches(launcher *launch.Launcher, opts Options, cloud *cases.Cloud, dir *artifacts.Dir) (testers []tester, _ error) {
	for number := 1; number <= opts.Procs; number++ {
		name, err := dir.Mkdir(fmt.Sprint("clusters/", number))
		if err != nil {
			return nil, err
		}
		testers = append(testers, &bench{launcher: *launcher, number: number, of: opts.Procs, dir: dir.Path(name), cloud: cloud, watchdog: opts.Watchdog})
	}
	return testers, nil
}

// readFiles makes a case of the user's manifests, which it adapts to the fake cloud as a rehearsal does.
func readFiles(opts Options, out io.Writer) (*cases.Case, error) {
	plan, err := rehearsal.Read(rehearsal.Options{Files: opts.Files, Stdin: opts.Stdin, Karpenter: opts.Karpenter, Scenario: "quiet", Length: time.Hour}, out)
	fmt.Fprint(out, plan.Notes.Text())
	if err != nil {
		return nil, err
	}
	if plan.HasNodes() {
		return nil, errors.New("the files are a snapshot, and a case starts from an empty cluster; give the NodePools and workloads without Nodes and NodeClaims")
	}
	list, zones := plan.Sells()
	prices, err := json.Marshal(list)
	return &cases.Case{
		Header:  cases.Header{FeatureGates: plan.Settings.FeatureGates, Flags: plan.Settings.Flags, Repairs: plan.Settings.Repairs},
		Objects: plan.Objects(), Cloud: &cases.Cloud{Zones: zones, PriceList: prices},
	}, err
}
