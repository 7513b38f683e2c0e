// Package runner runs specs, each in a worker process of its own, on as many clusters as it is given.
package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/job"
)

// Options describe a run.
type Options struct {
	Specs []framework.Spec
	// Setup goes into the report. The runner acts on its Procs, Seed, Repeat and FeatureGates.
	Setup    report.Setup
	RealTime bool
	// Repairs are the repair policies of a spec that sets none.
	Repairs []provider.RepairPolicy
	// Watchdog is the real time that a spec may take. Zero scales it to the spec.
	Watchdog time.Duration
	// Keep, if set, leaves the objects of a failed spec as they are, and its cluster runs no other spec. Unless the
	// run is stopped, Keep is given each such cluster at the end, and must see to closing it.
	Keep func(Kept) error
	// Prepare compiles what a run on so many clusters needs. Its time does not count.
	Prepare func(ctx context.Context, clusters int) (Backend, error)
	// Rerun gives the command that runs one spec alone.
	Rerun func(key string, seed int64) string
	// Hurry is closed when the user will no longer wait for a tidy end.
	Hurry <-chan struct{}

	Artifacts *artifacts.Dir
	Out       io.Writer
}

// Backend is a kind of cluster, ready to be started.
type Backend struct {
	// Karpenter says which one its clusters run, and KindNodeImage on what.
	Karpenter, KindNodeImage string
	// Worker is the path of the program that runs a job.
	Worker string
	// WorkerArgs come before the job, and WorkerEnv is the worker's whole environment.
	WorkerArgs, WorkerEnv []string
	// Foreign goes into every job. Skip, if set, says why a spec cannot run, or nothing.
	Foreign *job.Foreign
	Skip    func(framework.Spec) string
	// ClosingTakes is how long closing a cluster may take, if that is longer than usual.
	ClosingTakes time.Duration
	// Start starts a cluster. It is called again for one that replaces another.
	Start func(ctx context.Context, launch Launch) (cluster.Cluster, error)
}

// Kept is a cluster as a failed spec left it.
type Kept struct {
	Cluster cluster.Cluster
	// Spec is the key of that spec, and Karpenter is the Backend's.
	Spec, Karpenter string
	// Settings are what the controller runs with, or nil if it may be down.
	Settings *provider.Settings
}

// Launch is what differs between the clusters of a run.
type Launch struct {
	// Number counts from 1 to Of, the number of clusters.
	Number, Of int
	// Run labels all that the run makes.
	Run string
	// Dir is the cluster's directory among the artifacts.
	Dir string
	// Settings are what the controller is first started with.
	Settings provider.Settings
}

// errStopped ends a run for a cause that is in its report.
var errStopped = errors.New("the run was stopped by an error")

// run is the state that the lanes of a run share.
type run struct {
	Options
	id      string
	backend Backend
	queue   *queue
	results *results
	stop    context.CancelCauseFunc
	// ending outlasts the run's context, for the work of ending it tidily.
	ending context.Context
}

// Run runs the specs until all are done, something other than a spec fails, or ctx ends. However it ends, the
// clusters are closed or kept, and the report is returned and, unless its Error says otherwise, written.
func Run(ctx context.Context, opts Options) report.Report {
	r := &run{Options: opts, id: strings.ToLower(rand.Text()[:8])}
	turns := r.plan()
	clusters := min(opts.Setup.Procs, len(turns))
	r.results = newResults(opts, turns)

	ending, hurry := context.WithCancel(context.WithoutCancel(ctx))
	defer hurry()
	go func() {
		select {
		case <-opts.Hurry:
			hurry()
		case <-ending.Done():
		}
	}()
	r.ending = ending
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.stop = stop

	var kept []*lane
	if err := r.prepare(running, clusters); err == nil {
		kept = r.drive(running, turns, clusters)
	} else if ctx.Err() == nil {
		r.fail(err)
	}
	r.results.finish(ctx.Err() != nil)

	for _, l := range kept {
		if running.Err() == nil {
			l.handOver()
		} else {
			l.close()
		}
	}
	return r.results.final()
}

func (r *run) prepare(ctx context.Context, clusters int) (err error) {
	if err := r.results.write(); err != nil {
		return err
	}
	r.backend, err = r.Prepare(ctx, clusters)
	return err
}

// drive works through the queue, and returns the lanes whose clusters are still open for Keep.
func (r *run) drive(ctx context.Context, turns []turn, clusters int) []*lane {
	r.results.begin(r.backend, clusters)
	turns = r.skip(turns)
	clusters = min(clusters, len(turns))
	r.queue = newQueue(turns, r.RealTime && clusters > 1)
	lanes := lo.Times(clusters, func(i int) *lane { return &lane{run: r, number: i + 1, of: clusters} })
	var working sync.WaitGroup
	for _, l := range lanes {
		first, _ := r.queue.take(l.number, "") // dealt here, so that a seed decides which cluster gets which
		working.Go(func() { l.work(ctx, first) })
	}
	working.Wait()
	return lo.Filter(lanes, func(l *lane, _ int) bool { return l.cluster != nil })
}

// skip reports the turns that cannot run, and returns the others.
func (r *run) skip(turns []turn) []turn {
	if r.backend.Skip == nil {
		return turns
	}
	reason := func(t turn, _ int) string { return r.backend.Skip(t.spec) }
	runnable, skipped := lo.FilterReject(turns, func(t turn, i int) bool { return reason(t, i) == "" })
	r.results.skip(skipped, lo.Map(skipped, reason))
	return runnable
}

// fail stops the run.
func (r *run) fail(err error) {
	r.results.addError(err)
	r.stop(errStopped)
}
