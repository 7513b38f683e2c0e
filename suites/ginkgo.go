package suites

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster/existing"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/gotest"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/verdict"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

// Target is an existing cluster, for a Ginkgo suite of the caller's own. It is taken as each spec begins, with the same
// checks and limits as under sawhorse run, and is put back as it was when that spec ends.
//
// The Options that choose specs must be set before RunSpecs. All else is read as the first spec begins, so BeforeSuite may set it.
type Target struct {
	Provider provider.Provider
	Options  Options

	survey    *existing.Survey
	artifacts *artifacts.Dir
	// unfit says why no further spec may begin.
	unfit error
}

// Describe adds the chosen specs to the caller's suite, in a Serial container with the label "sawhorse" and any further
// decorators. Each spec has its suite, its ID and its own labels as Ginkgo labels. A known bug ends as a skip, and says so.
func (t *Target) Describe(decorators ...any) bool {
	return ginkgo.Describe("Sawhorse", ginkgo.Label("sawhorse"), ginkgo.Serial, decorators, func() {
		specs, err := t.Options.selected()
		if err != nil {
			ginkgo.It("selects specs", func() { ginkgo.Fail(err.Error()) })
		}
		for _, spec := range specs {
			ginkgo.It(spec.Key()+" "+spec.Name, ginkgo.Label(spec.AllLabels()...), func(ctx ginkgo.SpecContext) { spec.Run(ctx, t.take(ctx, spec)) })
		}
	})
}

// Sandbox opens a sandbox for the rest of the caller's It, and leaves Gomega's global defaults alone. When the It ends,
// the sandbox is cleaned up and the invariants are judged. The returned context also ends if it becomes unsafe to go on.
//
// The spec declares what the It needs, and its Body is not used. Its ID is by default made from the It's text, and its
// MaxNodes is the ceiling. In a suite that runs in parallel, the It must be Serial.
func (t *Target) Sandbox(ctx ginkgo.SpecContext, spec framework.Spec) (ginkgo.SpecContext, *framework.Sandbox) {
	ginkgo.GinkgoHelper()
	spec.ID = cmp.Or(spec.ID, idFrom(ginkgo.CurrentSpecReport().LeafNodeText))
	spec.MaxNodes = cmp.Or(spec.MaxNodes, t.Options.MaxNodes, existing.DefaultMaxNodes)
	must(checkID(spec))
	return spec.Open(ctx, t.take(ctx, spec))
}

var notInID = regexp.MustCompile(`[^a-z0-9]+`)

// idFrom keeps what can be the value of a label, and the name of a directory.
func idFrom(text string) string {
	return cmp.Or(strings.Trim(lo.Substring(notInID.ReplaceAllString(strings.ToLower(text), "-"), 0, 60), "-"), "spec")
}

// take skips the spec if it cannot run, and otherwise holds the cluster until the spec has ended.
func (t *Target) take(ctx context.Context, spec framework.Spec) framework.Environment {
	ginkgo.GinkgoHelper()
	if now := ginkgo.CurrentSpecReport(); now.RunningInParallel && !now.IsSerial {
		ginkgo.Fail("a cluster runs one spec at a time, since Karpenter decides for all of it; mark this one Serial")
	}
	if t.survey == nil && t.unfit == nil {
		if t.survey, t.unfit = t.Options.survey(ctx, t.Provider); t.unfit == nil {
			t.artifacts, t.unfit = artifacts.Claim(t.Options.Artifacts)
		}
	}
	must(t.unfit)
	rules := t.survey.Rules
	if reason := rules.Skip(spec); reason != "" {
		ginkgo.Skip(reason)
	}
	adapted, cleanUp := rules.Adapt(spec), rules.Provider.Timeouts.WithDefaults().CleanUp

	going, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	ginkgo.DeferCleanup(func() { abort(nil) })
	if deadline, limited := goTestDeadline(); limited {
		inTime, stop, err := gotest.StopInTime(going, deadline, max(adapted.Takes, time.Minute), cleanUp)
		must(err)
		going = inTime
		ginkgo.DeferCleanup(stop)
	}
	dir, err := t.artifacts.Mkdir("specs/" + strings.ReplaceAll(spec.Key(), "/", "_"))
	must(err)
	run := strings.ToLower(rand.Text()[:8])
	held, err := t.survey.Open(going, run, adapted.Settings, ginkgo.GinkgoWriter)
	must(err)
	ginkgo.DeferCleanup(func(ctx context.Context) { t.conclude(spec, t.artifacts.Path(dir), held.Close(ctx)) }, ginkgo.NodeTimeout(cleanUp))
	go func() {
		select {
		case passed := <-held.Broken():
			abort(passed)
		case <-going.Done():
		}
	}()

	env := t.survey.Environment()
	env.Settings, env.Karpenter, env.Provider.Controller = selection.InEffect(adapted.Settings, rules.Karpenter), rules.Karpenter, held
	env.Run, env.Seed, env.Dir, env.Abort = run, cmp.Or(t.Options.Seed, ginkgo.GinkgoRandomSeed()), t.artifacts.Path(dir), going
	return env
}

// conclude gives Ginkgo's reports what Sawhorse's own would show.
func (t *Target) conclude(spec framework.Spec, dir string, unclosed error) {
	outcome := ginkgo.CurrentSpecReport()
	result := verdict.Of(spec, outcome)
	for _, note := range result.Notes {
		ginkgo.AddReportEntry("Note", note, ginkgo.ReportEntryVisibilityFailureOrVerbose)
	}
	for name, why := range result.NotJudged {
		ginkgo.AddReportEntry("Invariant "+name+" was not judged", why, ginkgo.ReportEntryVisibilityFailureOrVerbose)
	}
	if result.SeemsFixed {
		ginkgo.AddReportEntry("The known bug seems fixed", result.BugReport)
	}
	if result.State == report.Skipped && outcome.Failed() {
		ginkgo.AddReportEntry("The failure says nothing of Karpenter", result.Reason)
	}
	if result.Failure != nil {
		ginkgo.AddReportEntry("Evidence", fmt.Sprintf("%s\nThe history is in %s", result.Failure.Evidence, dir))
	}

	if unclosed != nil {
		t.unfit = fmt.Errorf("%s could not put the cluster back as it was, so run sawhorse clean: %w", spec.Key(), unclosed)
		result.State, result.Reason = report.Failed, t.unfit.Error()
	}
	switch {
	case result.State == report.Failed && outcome.State == types.SpecStateSkipped:
		ginkgo.AbortSuite(result.Reason) // Ginkgo would let any other failure after a skip pass
	case unclosed != nil:
		ginkgo.Fail(result.Reason)
	case result.Verdict() == report.NotProved:
		ginkgo.Skip("not proved: " + result.Reason)
	case result.Verdict() == report.KnownBug:
		ginkgo.Skip(strings.TrimSpace("known bug: " + result.Reason + " " + result.BugReport))
	}
}

// programStarted comes just before go test starts to count its timeout.
var programStarted = time.Now()

// goTestDeadline is testing.T's Deadline, which Ginkgo does not pass on.
func goTestDeadline() (time.Time, bool) {
	given := flag.Lookup("test.timeout")
	if given == nil {
		return time.Time{}, false
	}
	timeout, err := time.ParseDuration(given.Value.String())
	return programStarted.Add(timeout), err == nil && timeout > 0
}

func must(err error) {
	ginkgo.GinkgoHelper()
	if err != nil {
		ginkgo.Fail(err.Error())
	}
}
