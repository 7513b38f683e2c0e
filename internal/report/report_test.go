package report

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/ginkgo/v2/reporters"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// The golden report has every field of version 1. Add to it, but change nothing in it.
const goldenDir = "testdata/v1"

func golden() Report { return lo.Must(Read(goldenDir)) }

func claim(t *testing.T) *artifacts.Dir {
	dir := lo.Must(artifacts.Claim(t.TempDir(), Files()...))
	t.Cleanup(func() { lo.Must0(dir.Release()) })
	return dir
}

func TestVersionOneIsReadAndWrittenWithoutLoss(t *testing.T) {
	g, dir, r := NewWithT(t), claim(t), golden()
	r.Conclude()
	g.Expect(r.Write(dir)).To(Succeed())
	g.Expect(os.ReadFile(dir.Path(JSONFile))).To(MatchJSON(lo.Must(os.ReadFile(filepath.Join(goldenDir, JSONFile)))))
}

func TestResult(t *testing.T) {
	with := func(states ...State) []Spec {
		return lo.Map(states, func(s State, _ int) Spec { return Spec{State: s} })
	}
	for i, c := range []struct {
		report Report
		want   Result
	}{
		{Report{Specs: with(Passed, KnownBug)}, RunPassed},
		{Report{Specs: with(Passed, Skipped)}, RunPartial},
		{Report{Specs: with(Passed), Interrupted: true}, RunPartial},
		{Report{Specs: with(Skipped), Interrupted: true}, RunPartial},
		{Report{Specs: with(Skipped, Skipped)}, RunFailed},
		{Report{Specs: with(Skipped, Failed)}, RunFailed},
		{Report{Specs: with(Passed), Error: "etcd died"}, RunFailed},
	} {
		c.report.Conclude()
		NewWithT(t).Expect(c.report.Result).To(Equal(c.want), "case %d", i)
	}
}

func TestSpecsThatARaceEndedAreCountedApart(t *testing.T) {
	g := NewWithT(t)
	r := Report{Specs: []Spec{
		{ID: "known-10", Suite: "static", Name: "keeps a limit", State: KnownBug},
		{ID: "static-07", Suite: "static", Name: "replaces", State: KnownBug, NotProved: true, Reason: "two writers"},
	}}
	r.Conclude()
	g.Expect(r.Result).To(Equal(RunPartial))
	g.Expect(r.Summary("")).To(And(
		ContainSubstring("Known bugs:\n    known-10: keeps a limit\n\nNot proved, because a race in Karpenter struck:\n    static-07: replaces\n"),
		HaveSuffix("1 known bug\n1 spec not proved\n0 passed, 0 failed, 0 skipped\n"),
	))
	g.Expect(r.Markdown()).To(ContainSubstring("| static | 0 | 0 | 0 | 1 | 1 |"))
	g.Expect(r.junit()).To(ContainSubstring("not proved: two writers"))
}

func TestUnreadableReports(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Read(t.TempDir())).Error().To(MatchError(ContainSubstring("has no report.json")))
	for text, want := range map[string]string{
		``:                             "is damaged",
		`{"version": 1, "result": "pa`: "is damaged",
		`[]`:                           "is damaged",
		`{"name": "another tool's"}`:   "it has no version",
		`{"specs": 3, "version": 2}`:   "use a newer Sawhorse",

		`{"version": 1, "result": "fine", "specs": []}`:                                      `unknown result "fine"`,
		`{"version": 1, "result": "passed"}`:                                                 "no list of specs",
		`{"version": 1, "result": "passed", "specs": [{"id": "a-1"}]}`:                       `"a-1" has the unknown state`,
		`{"version": 1, "result": "passed", "specs": [{"state": "passed", "dir": "../x"}]}`:  "not among the artifacts",
		`{"version": 1, "result": "passed", "specs": [], "shard": {"index": 3, "count": 2}}`: "no shard 3 of 2",
	} {
		dir := t.TempDir()
		g.Expect(os.WriteFile(filepath.Join(dir, JSONFile), []byte(text), 0o600)).To(Succeed())
		g.Expect(Read(dir)).Error().To(MatchError(And(ContainSubstring(dir), ContainSubstring(want))), text)
	}
}

func TestJUnitHasRealDurationsAndIsValidWhateverTheText(t *testing.T) {
	g, r := NewWithT(t), golden()
	r.Specs[1].Reason = "<b>]]> & \"\x1b[31m\x00\xff"
	var parsed reporters.JUnitTestSuites
	g.Expect(xml.Unmarshal(lo.Must(r.junit()), &parsed)).To(Succeed())

	g.Expect([]int{parsed.Tests, parsed.Failures, parsed.Errors, parsed.Disabled}).To(HaveExactElements(6, 1, 1, 2))
	g.Expect(parsed.TestSuites).To(HaveExactElements(HaveField("Time", 30.0), HaveField("Time", 2.0), HaveField("Errors", 1)))
	failed := parsed.TestSuites[0].TestCases[1]
	g.Expect(failed.Name).To(Equal("repair-02/disk: replaces a full node"))
	g.Expect(failed.Failure.Description).To(And(HavePrefix(`<b>]]> & "`), HaveSuffix("SEED=7")))
}

func TestAnInterruptedRunIsNotGreenInAnyFormat(t *testing.T) {
	g, r := NewWithT(t), Report{Interrupted: true, Specs: []Spec{{State: Passed}}}
	g.Expect(r.junit()).To(ContainSubstring(`errors="1"`))
	g.Expect([]string{r.Summary(""), r.Markdown()}).To(HaveEach(ContainSubstring("the run was interrupted")))
}

func TestAFailureExplainsItself(t *testing.T) {
	NewWithT(t).Expect(golden().Specs[1].Progress(2, 10, "out")).To(Equal(
		`[ 2/10] FAIL    13m0s cluster   20.0s real  repair-02/disk: replaces a full node

    Expected the node to be gone
    but it is not

    Step:  waiting
    At:    suites/repair/a.go:1

    Nodes:
      a  Ready

    Logs:  out/specs/repair-02_disk/ (history.jsonl)
    Rerun: make e2e FOCUS='^repair-02/disk$' SEED=7

`))
}

func TestSummary(t *testing.T) {
	r := golden()
	r.Specs = append(r.Specs, Spec{ID: "repair-02", Variant: "disk", State: Passed})
	NewWithT(t).Expect(r.Summary("out")).To(And(
		ContainSubstring(" 50% (1 of 2)  repair-02/disk\n"),
		ContainSubstring("Known bugs:\n    known-10: keeps a limit https://example.com/10\n"),
		ContainSubstring("seem fixed:\n    known-20: backs off"),
		ContainSubstring("not judged:\n    no-leaks: the provider cannot find instances (repair-01"),
		ContainSubstring("Skipped:\n    the provider lacks reboots (repair-03)\n"),
		ContainSubstring("etcd ended unexpectedly"),
		ContainSubstring("shard 1/2, seed 7\n25m0s of cluster time in 40.0s, 37.5 times"),
		HaveSuffix("\n1 known bug\n3 passed, 1 failed, 1 skipped\n"),
	))
}

func TestMarkdownShowsTextAsTextAndFitsGitHub(t *testing.T) {
	g, r := NewWithT(t), golden()
	r.Specs[1].Suite, r.Specs[1].Variant = "<img>|", "<img>"
	r.Specs[1].Reason, r.Error = "```\n<img>\r<img>"+strings.Repeat("long\n", 100_000), "\n<img>"
	r.Specs = lo.RepeatBy(300, func(int) Spec { return r.Specs[1] })
	page := r.Markdown()
	g.Expect(len(page)).To(BeNumerically("<", 1<<20))
	g.Expect(page).To(ContainSubstring(`| \<img\>\| | 0 | 300 | 0 | 0 |`))
	for _, line := range strings.FieldsFunc(page, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.Contains(line, "<img>") {
			g.Expect(line).To(HavePrefix("    "))
		}
	}
}

func TestAFailureNamesTheLogsThatWereWritten(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(dir, "drift-01"), 0o700)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "drift-01", "spec.log"), nil, 0o600)).To(Succeed())
	g.Expect(Spec{State: Failed, Dir: "drift-01"}.Progress(1, 1, dir)).To(ContainSubstring("drift-01/ (history.jsonl, spec.log)\n"))
}
