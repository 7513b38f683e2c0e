package explore

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/coverage"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/cases"
	"github.com/karpenter-sawhorse/sawhorse/internal/explore/stored"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

const stuck = "nothing-is-stuck/tainted"

// fakeTester stands for a Karpenter, and ends its search's time after so many cases.
type fakeTester struct {
	search *search
	cases  int
	play   func(cases.Case) (result, error)
}

func (f *fakeTester) run(ctx context.Context, c cases.Case) (result, error) {
	if f.search != nil && f.search.source.drawn >= uint64(f.cases) {
		f.search.deadline = time.Time{}
	}
	r, err := f.play(c)
	return r, errors.Join(err, ctx.Err())
}

func (*fakeTester) close() error { return nil }

// stuckIf is a Karpenter that has the same symptom with any of these fields.
func stuckIf(fields ...string) func(cases.Case) (result, error) {
	return func(c cases.Case) (r result, _ error) {
		if lo.SomeBy(fields, c.Has) {
			r.Findings = []invariant.Finding{{Signature: stuck, Text: "a node stayed tainted"}, {Signature: "books-agree/effect"}}
		}
		return r, nil
	}
}

type trial struct {
	*search
	*fakeTester
	dir string
}

func newTrial(t *testing.T, corpusDir string, play func(cases.Case) (result, error)) trial {
	dir, kept := lo.Must(artifacts.Claim(t.TempDir())), lo.Must(openCorpus(corpusDir))
	t.Cleanup(func() { kept.close(); _ = dir.Release() })
	s := &search{
		source:  &source{seed: 1, only: Generated, corpus: kept},
		results: newResults(report.Setup{Karpenter: "v1.15.2"}, dir, func(dir string) string { return "replay " + dir }, io.Discard),
	}
	return trial{s, &fakeTester{s, 40, play}, dir.String()}
}

func (t trial) do(ctx context.Context) report.Report {
	return t.search.run(ctx, []tester{t.fakeTester}, time.Hour)
}

func TestABugIsOneFindingInAFolderThatReplays(t *testing.T) {
	g, trial := NewWithT(t), newTrial(t, "", stuckIf("DaemonSet"))
	r := trial.do(t.Context())
	g.Expect(r.Result).To(Equal(report.RunFailed))
	g.Expect(r.Search.Findings).To(HaveLen(1))
	f := r.Search.Findings[0]
	g.Expect(f).To(And(HaveField("State", report.NewFinding), HaveField("Cases", BeNumerically(">", 1)), HaveField("Shrunk", true),
		HaveField("Objects", BeNumerically("<=", 2)), HaveField("Reproduced", 3), HaveField("Runs", 3)))
	g.Expect(lo.Must(report.Read(trial.dir)).Search).To(HaveField("Findings", r.Search.Findings))

	folder := filepath.Join(trial.dir, "findings", f.Name)
	g.Expect(r.Summary("")).To(ContainSubstring("replay " + folder))
	g.Expect(string(lo.Must(os.ReadFile(filepath.Join(folder, readmeFile))))).To(And(
		ContainSubstring("No node stays as it is"), ContainSubstring("    a node stayed tainted"), ContainSubstring("3 of 3"), ContainSubstring("kind: DaemonSet")))
	for field, want := range map[string]report.Result{"DaemonSet": report.RunFailed, "nothing": report.RunPassed} {
		results := newTrial(t, "", nil).results
		g.Expect(replay(t.Context(), &fakeTester{play: stuckIf(field)}, lo.Must(cases.Read(folder)), results)).To(Succeed())
		g.Expect(results.finish(&corpus{}, false, nil).Result).To(Equal(want))
	}
}

func TestAKnownBugStaysGreenAndHidesNoOtherWithItsSignature(t *testing.T) {
	known := []stored.Known{{Name: "old", Signatures: []string{"nothing-is-stuck"}, KnownBug: cases.KnownBug{Problem: "Old.", Needs: []string{"requirements.key"}}}}
	g, alone, both := NewWithT(t), newTrial(t, "", stuckIf("requirements.key")), newTrial(t, "", stuckIf("requirements.key", "DaemonSet"))
	alone.known, both.known = known, known
	r := alone.do(t.Context())
	g.Expect(r.Result).To(Equal(report.RunPassed))
	g.Expect(r.Search.Findings).To(ConsistOf(And(HaveField("Known", "Old."), HaveField("Cases", 40))))
	g.Expect(both.do(t.Context()).Search.Findings).To(ConsistOf(HaveField("State", report.KnownFinding), HaveField("State", report.NewFinding)))
}

func TestASearchEndsAtAFindingThatIsEnough(t *testing.T) {
	g, trial := NewWithT(t), newTrial(t, "", stuckIf("DaemonSet"))
	trial.enough = func(dir string) (bool, error) {
		c, err := cases.Read(dir)
		return c.Signature == stuck, err
	}
	r := trial.do(t.Context())
	g.Expect(r.Error).To(BeEmpty())
	g.Expect(r.Search.Findings).To(ConsistOf(And(HaveField("State", report.NewFinding), HaveField("Cases", 1), HaveField("Shrunk", false))))
}

func TestWhatDoesNotReproduceFailsNothing(t *testing.T) {
	g, runs := NewWithT(t), 0
	r := newTrial(t, "", func(c cases.Case) (result, error) {
		runs++
		return stuckIf(map[int]string{5: "NodePool"}[runs])(c)
	}).do(t.Context())
	g.Expect(r.In(report.Failed)).To(BeEmpty())
	g.Expect(r.Search.Findings).To(ConsistOf(And(HaveField("State", report.UnconfirmedFinding), HaveField("Runs", 3), HaveField("Reproduced", 0))))
}

func TestALostCaseCostsOnlyItselfUnlessAllAreLost(t *testing.T) {
	for every, want := range map[int]string{2: "", 1: "5 cases in a row could not be judged, the last because etcd hung"} {
		g, runs := NewWithT(t), 0
		trial := newTrial(t, "", func(cases.Case) (r result, _ error) {
			if runs++; runs%every == 0 {
				r.Error = "etcd hung"
			}
			return r, nil
		})
		r := trial.do(t.Context())
		g.Expect(r.Error).To(Equal(want))
		g.Expect(r.Search.Lost["etcd hung"]).To(BeNumerically(">=", 5))
		g.Expect(filepath.Join(trial.dir, "lost/case", cases.ManifestsFile)).To(BeARegularFile())
	}
}

func TestAnInterruptionKeepsWhatWasFound(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	g, shown := NewWithT(t), 0
	trial := newTrial(t, "", func(c cases.Case) (result, error) {
		r, _ := stuckIf("DaemonSet")(c)
		if shown += min(len(r.Findings), 1); shown == 4 {
			interrupt()
		}
		return r, nil
	})
	r := trial.do(ctx)
	g.Expect(r).To(And(HaveField("Interrupted", true), HaveField("Error", ""), HaveField("Search.Findings", ConsistOf(HaveField("State", report.NewFinding)))))
	g.Expect(lo.Must(cases.Read(filepath.Join(trial.dir, r.In(report.Failed)[0].Dir))).Has("DaemonSet")).To(BeTrue())
}

func TestTheCorpusKeepsWhatReachedNewCodeFromSearchToSearch(t *testing.T) {
	fields := []string{"NodePool", "DaemonSet", "volumes"}
	covering := func(c cases.Case) (r result, _ error) {
		for i, field := range fields {
			r.executed.Blocks = append(r.executed.Blocks, coverage.Block{File: "pkg/controllers/a.go", StartLine: i + 1, EndLine: i + 1, Statements: 1})
			if c.Has(field) {
				r.executed.Executed.Add(i)
			}
		}
		return r, nil
	}
	g, dir := NewWithT(t), t.TempDir()
	first := newTrial(t, dir, covering)
	before := first.do(t.Context()).Search
	g.Expect(before).To(And(HaveField("Covered", 3), HaveField("Corpus", BeNumerically("~", 2, 1)), HaveField("Varied", BeNumerically(">", 0))))
	_, err := openCorpus(dir)
	g.Expect(err).To(MatchError(ContainSubstring("another search is using it")))

	first.source.corpus.close()
	second := newTrial(t, dir, covering)
	second.source.seed = 2
	g.Expect(second.do(t.Context()).Search.Corpus).To(Equal(before.Corpus))
}

func TestASpecIsDisturbedAtTheWritesThatItMadeWithoutAFault(t *testing.T) {
	g, end := NewWithT(t), &invariant.EndState{AtRest: true}
	var ran []cases.Case
	trial := newTrial(t, "", func(c cases.Case) (r result, _ error) {
		ran, r.End, r.Writes = append(ran, c), end, map[string]int{"nodes": 1}
		return r, nil
	})
	trial.source.only, trial.source.specs, trial.cases = Specs, disturbable("v1.15.2"), 2+firstTries
	trial.do(t.Context())
	g.Expect(ran[0].Objects).To(BeEmpty())
	g.Expect(ran[1 : 1+firstTries]).To(HaveEach(And(HaveField("Spec", ran[0].Spec), HaveField("Undisturbed", end), Satisfy(func(c cases.Case) bool {
		return strings.Contains(string(c.Files()[cases.ManifestsFile]), "- nodes") && !c.Has("after")
	}))))
	g.Expect(ran[1+firstTries].Objects).To(BeEmpty())
}

func TestShardsDrawOtherCasesAndMergeIntoOneFindingForABug(t *testing.T) {
	g := NewWithT(t)
	var dirs []string
	var found []report.Finding
	for shard := 1; shard <= 2; shard++ {
		trial := newTrial(t, "", stuckIf("DaemonSet"))
		trial.source.shard, trial.results.report.Shard = shard, report.Shard{Index: shard, Count: 2}
		dirs, found = append(dirs, trial.dir), append(found, trial.do(t.Context()).Search.Findings...)
	}
	first := func(shard int) cases.Case {
		return lo.T2((&source{shard: shard, only: Generated, corpus: &corpus{}}).next()).A
	}
	g.Expect(first(1)).NotTo(Equal(first(2)))

	into := lo.Must(artifacts.Claim(t.TempDir()))
	merged, err := lo.Must(report.ReadShards(dirs, into.String())).Merge(into)
	g.Expect(errors.Join(err, into.Release())).To(Succeed())
	g.Expect(merged.Search).To(And(HaveField("Cases", 80), HaveField("Findings", ConsistOf(HaveField("Cases", found[0].Cases+found[1].Cases)))))
	g.Expect(merged.In(report.Failed)).To(HaveLen(1))
	g.Expect(filepath.Glob(into.Path("findings/*/" + readmeFile))).To(HaveLen(1))
	g.Expect(merged.Markdown()).To(ContainSubstring("1 new finding"))
}

func TestAControllerThatDiesIsAFindingAndAnyOtherComponentIsNot(t *testing.T) {
	g := NewWithT(t)
	log := []byte("panic: boom\n\ngoroutine 1 [running]:\nsigs.k8s.io/karpenter/pkg/state.Sync()\n\t/src/sync.go:7\n")
	died := cluster.KarpenterError{Cause: errors.New("controller ended")}
	g.Expect(afterBreakdown(died, log).Findings).To(ConsistOf(HaveField("Signature", "no-crash/panic/pkg/state.Sync")))
	g.Expect(afterBreakdown(died, nil).Findings).To(ConsistOf(HaveField("Signature", "no-crash/exited")))
	g.Expect(afterBreakdown(errors.New("etcd ended"), log)).To(And(HaveField("Findings", BeEmpty()), HaveField("Error", "etcd ended"), HaveField("LeftOver", true)))
}
