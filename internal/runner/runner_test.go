package runner

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func TestAPassingRun(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "", "")
	r := b.run(t.Context())
	g.Expect(r).To(And(HaveField("Result", report.RunPassed), HaveField("ClusterSeconds", 120.0), HaveField("Karpenter", "v0")))
	g.Expect(r.WallSeconds).To(BeNumerically(">", r.Specs[0].WallSeconds+r.Specs[1].WallSeconds))
	g.Expect(b.out.String()).To(MatchRegexp(`\[2/2\] ok +1m0s cluster .* real  s-2`))
	g.Expect(b.clusters).To(HaveLen(1))
	g.Expect(b.clusters[0].starts).To(HaveLen(1))
	g.Expect(b.clusters[0].saved).To(BeFalse())
	g.Expect(os.ReadFile(b.Artifacts.Path(r.Specs[1].Dir + "/controller.log"))).To(BeEquivalentTo("during s-2\n"))
}

func TestOnlyASpoiltClusterIsReplaced(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "fails", "litters", "crashes", "")
	r := b.run(t.Context())
	g.Expect(states(r)).To(Equal("failed failed failed passed"))
	g.Expect(r.Error).To(BeEmpty())
	g.Expect(r.Specs[0].Failure.Rerun).To(Equal("s-1/fails 7"))
	g.Expect(r.Specs[2].Reason).To(And(ContainSubstring("without a result (exit status 2)"), ContainSubstring("out of cheese")))
	g.Expect(lo.Map(b.clusters, func(c *fakeCluster, _ int) bool { return c.saved })).To(HaveExactElements(true, true, false))
}

func TestEverySpecFindsTheControllerUpWithItsSettingsAndTheUsersGates(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "kills", "restarts", "", "", "")
	b.Complete = func(asked provider.Settings) provider.Settings {
		asked.FeatureGates = lo.Assign(asked.FeatureGates, map[string]bool{"A": false})
		return asked
	}
	own := []provider.RepairPolicy{{Condition: "Own"}}
	b.Specs[3].Settings = provider.Settings{FeatureGates: map[string]bool{"A": true}, Repairs: own}
	r := b.run(t.Context())

	g.Expect(r.Result).To(Equal(report.RunPassed))
	plain := provider.Settings{FeatureGates: map[string]bool{"A": false}}
	bySpec := provider.Settings{FeatureGates: map[string]bool{"A": false, "B": true}}
	last := provider.Settings{FeatureGates: map[string]bool{"A": false}, Repairs: own}
	g.Expect(b.clusters[0].starts).To(HaveExactElements(plain, plain, bySpec, plain, last))
	g.Expect(readJob(b.Artifacts.Path(r.Specs[3].Dir)).Settings).To(Equal(last))
}

func TestOnlyTheSkippingClockRenewsTheControllerAfterManySpecs(t *testing.T) {
	for realTime, starts := range map[bool]int{false: 2, true: 1} {
		g, b := NewWithT(t), newBench(t, make([]string, specsPerController+2)...)
		b.RealTime = realTime
		g.Expect(b.run(t.Context()).Result).To(Equal(report.RunPassed))
		g.Expect(b.clusters[0].starts).To(HaveLen(starts), "on the real clock: %t", realTime)
	}
}

func TestTheWatchdogNamesTheBusyProcessAndTheRunGoesOn(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "waits", "")
	b.Watchdog = 5 * time.Second
	b.onStart = func(c *fakeCluster) error { c.hung = []error{errors.New("the worker is never idle")}; return nil }
	r := b.run(t.Context())
	g.Expect(states(r)).To(Equal("failed passed"))
	g.Expect(r.Specs[0].Reason).To(And(ContainSubstring("watchdog stopped it after 5s"), ContainSubstring("the worker is never idle")))
	g.Expect(r.Specs[0].Failure.Step).To(Equal("waiting"))
	g.Expect(b.clusters).To(HaveLen(2))
}

func TestAComponentThatHangsStopsTheRun(t *testing.T) {
	defer func(was time.Duration) { graceToSave = was }(graceToSave)
	graceToSave = 10 * time.Millisecond
	g, b, hangs := NewWithT(t), newBench(t, "deaf", ""), errors.New("etcd hangs")
	b.Watchdog = 500 * time.Millisecond
	b.onStart = func(c *fakeCluster) error { c.hung = []error{hangs, hangs}; return nil }
	r := b.run(t.Context())
	g.Expect(states(r)).To(Equal("failed skipped"))
	g.Expect(r.Error).To(Equal("etcd hangs"))
}

func TestAComponentThatDiesStopsEveryCluster(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "waits", "waits", "")
	b.Setup.Procs = 2
	b.onceWaiting(2, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.clusters[0].broken <- errors.New("etcd died. The end of etcd.log:\n    disk full")
	})
	r := b.run(t.Context())
	g.Expect(r).To(And(HaveField("Result", report.RunFailed), HaveField("Error", HaveSuffix("disk full")), HaveField("Interrupted", false)))
	g.Expect(r.In(report.Failed)).To(HaveExactElements(HaveField("Reason", "its cluster broke: etcd died")))
	g.Expect(r.In(report.Skipped)).To(HaveExactElements(HaveField("Reason", HavePrefix("not finished")), HaveField("Reason", HavePrefix("not run"))))
	g.Expect(b.clusters[0].saved).To(BeTrue())
}

func TestAFailedSetUpIsReported(t *testing.T) {
	refused := errors.New("refused")
	for want, spoil := range map[string]func(*bench){
		"refused": func(b *bench) {
			b.Prepare = func(context.Context, int) (Prepared, error) { return Prepared{}, refused }
		},
		"starting cluster 1: refused": func(b *bench) { b.onStart = func(*fakeCluster) error { return refused } },
		"settings of s-2: refused":    func(b *bench) { b.onStart = func(c *fakeCluster) error { c.startErr = refused; return nil } },
		"starting s-1/kills":          func(b *bench) { b.prepared.Worker[0] += ".missing" },
	} {
		g, b := NewWithT(t), newBench(t, "kills", "")
		spoil(b)
		r := b.run(t.Context())
		g.Expect(r).To(And(HaveField("Result", report.RunFailed), HaveField("Error", ContainSubstring(want))))
		g.Expect(r.Specs[1].Reason).To(Equal("not run: the run was stopped by an error"))
	}
}

func TestAnInterruptedRunIsPartialAndASecondInterruptHurries(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "", "deaf", "")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	hurry, midway := make(chan struct{}), make(chan report.Report, 1)
	b.Hurry = hurry
	b.onceWaiting(1, func() {
		midway <- lo.Must(report.Read(b.Artifacts.String()))
		interrupt()
		close(hurry)
	})
	r := b.run(ctx)

	for _, r := range []report.Report{<-midway, r} {
		g.Expect(states(r)).To(Equal("passed skipped skipped"))
		g.Expect(r).To(And(HaveField("Result", report.RunPartial), HaveField("Interrupted", true), HaveField("Error", "")))
	}
	g.Expect(r.Specs[1:]).To(HaveEach(HaveField("Reason", HaveSuffix("the run was interrupted"))))
	g.Expect(r.Specs[1].WallSeconds).To(BeNumerically("<", graceToSave.Seconds()))
}

func TestADeadlineIsTheRunsErrorAndNoInterruption(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "waits", "")
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errors.New("time is up"))
	defer cancel()
	r := b.run(ctx)
	g.Expect(r).To(And(HaveField("Error", HavePrefix("time is up")), HaveField("Interrupted", false)))
	g.Expect(r.Specs).To(HaveEach(HaveField("Reason", HaveSuffix("the run was stopped by an error"))))
}

func TestKeepLeavesAFailedSpecsClusterAlone(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "", "fails", "")
	var kept []Kept
	b.Keep = func(cluster Kept) error {
		g.Expect(b.clusters[0].closed).To(BeFalse())
		kept = append(kept, cluster)
		return cluster.Cluster.Close(t.Context())
	}
	r := b.run(t.Context())
	g.Expect(states(r)).To(Equal("passed failed skipped"))
	g.Expect(r.Specs[2].Reason).To(ContainSubstring("kept"))
	g.Expect(kept).To(HaveExactElements(And(HaveField("Spec", HaveSuffix("/fails")), HaveField("Settings", Not(BeNil())))))
}

func TestTheRerunOfARepetitionMakesTheSameChoices(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "fails", "")
	b.Setup.Repeat, b.Setup.Procs = 3, 8
	r := b.run(t.Context())
	g.Expect(states(r)).To(Equal("failed failed failed passed passed passed"))
	g.Expect(b.clusters).To(HaveLen(6))
	seeds := lo.Map(r.Specs, func(s report.Spec, _ int) int64 { return readJob(b.Artifacts.Path(s.Dir)).Seed })
	g.Expect(lo.Uniq(seeds)).To(HaveLen(6))
	g.Expect(r.Specs[2]).To(And(HaveField("Repetition", 3), HaveField("Failure.Rerun", "s-1/fails 9")))

	alone := newBench(t, "fails")
	alone.Setup.Seed = new(int64(9))
	g.Expect(readJob(alone.Artifacts.Path(alone.run(t.Context()).Specs[0].Dir)).Seed).To(Equal(seeds[2]))
}
