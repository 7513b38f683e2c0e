// Package inprocess runs specs on an existing cluster inside the caller's process, for suites.Run.
package inprocess

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	mathrand "math/rand/v2"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/verdict"
)

// Options describe a run.
type Options struct {
	Survey *existing.Survey
	Specs  []framework.Spec
	// StopAt, if set, is when to fail the running spec and clean up.
	StopAt    time.Time
	Artifacts *artifacts.Dir
	Out       io.Writer
}

// Check refuses a spec that could not be run or reported.
func Check(spec framework.Spec) error {
	switch {
	case spec.ID == "" || len(validation.IsValidLabelValue(spec.ID)) > 0:
		return fmt.Errorf("the spec %q needs an ID such as acme-01, which can be the value of a label", cmp.Or(spec.ID, spec.Name))
	case spec.Body == nil:
		return fmt.Errorf("the spec %s has no Body", spec.Key())
	}
	return nil
}

// run is the state of a run. Ginkgo calls into it from one goroutine at a time.
type run struct {
	Options
	id      string
	cluster *existing.Cluster
	report  report.Report
	done    int
	// going ends when no spec should go on, and its cause says why.
	going context.Context
	stop  context.CancelCauseFunc
}

// Run can be called once in a process. However it ends, it sweeps the cluster and writes the report.
func Run(ctx context.Context, opts Options) report.Report {
	r := &run{Options: opts, id: strings.ToLower(rand.Text()[:8])}
	r.report = report.Report{Started: time.Now(), Interrupted: true, Setup: report.Setup{
		Karpenter: opts.Survey.Rules.Karpenter, Cluster: "existing", Procs: 1, Seed: new(mathrand.Int64N(1_000_000_000)),
	}}
	var runnable []int
	for i, spec := range opts.Specs {
		reason := opts.Survey.Rules.Skip(spec)
		if reason == "" {
			runnable, reason = append(runnable, i), "not run: the run had not got this far"
		}
		r.report.Specs = append(r.report.Specs, report.Spec{
			ID: spec.ID, Variant: spec.Variant, Suite: spec.Suite(), Name: spec.Name, State: report.Skipped, Reason: reason,
		})
	}
	r.done = len(opts.Specs) - len(runnable)

	// Ginkgo interrupts the spec. This keeps the signal from ending the sweep that follows.
	signalled, ignoreNoMore := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer ignoreNoMore()
	r.going, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	if len(runnable) > 0 {
		r.fail(r.onCluster(runnable))
	}
	r.report.Interrupted = signalled.Err() != nil
	r.fail(r.save())
	r.report.Conclude()
	return r.report
}

func (r *run) onCluster(indexes []int) (err error) {
	if r.cluster, err = r.Survey.Open(r.going, r.id, r.Survey.Rules.Existing.Running, r.Out); err != nil {
		return err
	}
	var late <-chan time.Time
	if !r.StopAt.IsZero() {
		late = time.After(time.Until(r.StopAt))
	}
	go func() {
		select {
		case passed := <-r.cluster.Broken():
			r.stop(passed)
		case <-late:
			r.stop(errors.New("go test's timeout is near, so the run stopped to clean up; give a longer -timeout"))
		case <-r.going.Done():
		}
	}()

	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.Describe("Sawhorse", func() { // Ginkgo keeps the order within one container
		for _, i := range indexes {
			ginkgo.Describe(r.Specs[i].Suite(), func() { r.add(i) })
		}
	})
	suite, reporter := ginkgo.GinkgoConfiguration()
	cleanUp := r.Survey.Rules.Provider.Timeouts.WithDefaults().CleanUp
	suite.Timeout, suite.GracePeriod = time.Duration(math.MaxInt64/4), cleanUp
	reporter.NoColor = true
	ginkgo.RunSpecs(ignoreFailure{}, "Sawhorse", suite, reporter)

	closing, cancel := context.WithTimeout(context.WithoutCancel(r.going), cleanUp)
	defer cancel()
	return errors.Join(context.Cause(r.going), r.cluster.Close(closing))
}

// add puts a spec in Ginkgo's tree.
func (r *run) add(i int) {
	spec := r.Survey.Rules.Adapt(r.Specs[i])
	dir, err := r.Artifacts.Mkdir("specs/" + strings.ReplaceAll(spec.Key(), "/", "_"))
	var began time.Time
	ginkgo.BeforeEach(func(ctx ginkgo.SpecContext) {
		began = time.Now()
		if r.going.Err() != nil {
			ginkgo.Skip("not run: the run was stopped by an error")
		}
		gomega.Expect(err).NotTo(gomega.HaveOccurred())
		gomega.Expect(r.cluster.Ensure(ctx, spec.Settings)).To(gomega.Succeed())
	})
	ginkgo.ReportAfterEach(func(outcome ginkgo.SpecReport) {
		if began.IsZero() {
			return // Ginkgo was interrupted, or its own flags left the spec out
		}
		result := verdict.Of(spec, outcome)
		result.WallSeconds, result.Dir = result.ClusterSeconds, dir
		if result.LeftOver {
			r.stop(fmt.Errorf("%s could not clean up, so no other spec was run", spec.Key()))
		}
		r.done++
		r.report.Specs[i] = result
		r.fail(r.save())
		fmt.Fprint(r.Out, result.Progress(r.done, len(r.Specs), r.Artifacts.String()))
	})
	spec.It(r.environment(spec, dir, &began))
}

func (r *run) fail(err error) {
	if err != nil {
		r.report.Error = strings.Join(lo.Compact(slices.Compact([]string{r.report.Error, err.Error()})), "\n")
	}
}

func (r *run) save() error {
	r.report.WallSeconds = time.Since(r.report.Started).Seconds()
	r.report.Conclude()
	return r.report.Write(r.Artifacts)
}

// ignoreFailure stands in for testing.T. The verdicts are in the report.
type ignoreFailure struct{}

func (ignoreFailure) Fail() {}
