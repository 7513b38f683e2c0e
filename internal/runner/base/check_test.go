package base

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/cluster"
	"github.com/karpenter-sawhorse/sawhorse/internal/coverage"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner"
	"github.com/karpenter-sawhorse/sawhorse/internal/runner/base/diff"
)

// worker takes the next letter from a spec's file in the directory $0 as its result. The last letter stays.
const worker = `spec=${PWD##*/}; spec=${spec%%.*}; read -r letters <"$0/$spec"; rest=${letters#?}
echo "${rest:-$letters}" >"$0/$spec"; echo "$spec" >"$0/last"; echo "$spec" >>"$0/ran"
case $letters in
P*) echo '{"state": "passed"}' ;;
F*) echo '{"state": "failed"}' ;;
S*) echo '{"state": "skipped"}' ;;
B*) echo '{"state": "known-bug"}' ;;
X*) echo '{"state": "passed", "seemsFixed": true}' ;;
esac >result.json`

// program has a block on each of its lines 3 and 6. Specs with an odd number execute the first, and the others the second.
const program = "package p\nfunc odd() {\n\tprintln(1)\n}\nfunc even() {\n\tprintln(2)\n}\n"

type fakeCluster struct {
	provider.Controller
	dir string
}

func (c fakeCluster) Kubeconfig() string             { return "" }
func (c fakeCluster) ControllerLog() string          { return os.DevNull }
func (c fakeCluster) CloudLog() string               { return os.DevNull }
func (c fakeCluster) Broken() <-chan error           { return nil }
func (c fakeCluster) SaveLogs(context.Context) error { return nil }
func (c fakeCluster) Close(context.Context) error    { return nil }

func (c fakeCluster) Start(context.Context, provider.Settings) error { return nil }

func (c fakeCluster) Coverage(context.Context) (coverage.Profile, error) {
	profile := coverage.Profile{Blocks: []coverage.Block{
		{File: "pkg/p.go", StartLine: 3, StartCol: 2, EndLine: 3, EndCol: 12}, {File: "pkg/p.go", StartLine: 6, StartCol: 2, EndLine: 6, EndCol: 12},
	}}
	last, _ := os.ReadFile(filepath.Join(c.dir, "last")) // there is none at the start
	if number := 0; len(last) > 0 {
		lo.Must(fmt.Sscanf(string(last), "s-%d", &number))
		profile.Executed.Add(1 - number%2)
	}
	return profile, os.RemoveAll(filepath.Join(c.dir, "last"))
}

type fakeSide struct {
	dir                string
	compiled           int
	prepared, notStart error
}

func (s *fakeSide) ran() []string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "ran"))
	return strings.Fields(string(text))
}

// bench is a check of the specs s-1, s-2 and so on.
type bench struct {
	t            *testing.T
	change, base fakeSide
	options      report.Change
	edited       string
	specs        []framework.Spec
}

// newBench takes the results of each spec, as letters for the worker: those with the change, a slash, and those on the base.
func newBench(t *testing.T, results ...string) *bench {
	t.Setenv("SAWHORSE_CACHE", t.TempDir())
	b := &bench{t: t, change: fakeSide{dir: t.TempDir()}, base: fakeSide{dir: t.TempDir()}, edited: program}
	for i, both := range results {
		id := fmt.Sprint("s-", i+1)
		onChange, onBase, _ := strings.Cut(both, "/")
		write(b.change.dir, id, onChange+"\n")
		write(b.base.dir, id, onBase+"\n")
		b.specs = append(b.specs, framework.Spec{ID: id})
	}
	return b
}

func write(dir, name, text string) string {
	lo.Must0(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	lo.Must0(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return dir
}

func (b *bench) loop(s *fakeSide) runner.Options {
	return runner.Options{
		Specs: b.specs, Setup: report.Setup{Procs: 1}, Out: b.t.Output(),
		Prepare: func(context.Context, int) (runner.Prepared, error) {
			s.compiled++
			return runner.Prepared{Worker: []string{"/bin/sh", "-c", worker, s.dir}}, s.prepared
		},
		Start: func(context.Context, cluster.Request) (cluster.Cluster, error) {
			return fakeCluster{dir: s.dir}, s.notStart
		},
	}
}

// run returns the report as it is on disk.
func (b *bench) run() report.Report {
	dir := lo.Must(artifacts.Claim(b.t.TempDir()))
	defer func() { lo.Must0(dir.Release()) }()
	c := check{
		diff:   lo.Must(diff.Trees(b.t.Context(), write(b.t.TempDir(), "pkg/p.go", program), write(b.t.TempDir(), "pkg/p.go", b.edited))),
		atBase: b.edited == program, covering: true, coverageKey: func() (string, error) { return "key", nil },
		out: b.t.Output(), report: report.Report{Change: new(b.options)},
	}
	returned, written := c.run(b.t.Context(), b.loop(&b.change), b.loop(&b.base), dir), lo.Must(report.Read(dir.String()))
	NewWithT(b.t).Expect(written.Summary("")).To(Equal(returned.Summary("")))
	return written
}

func comparisons(r report.Report) []string {
	return lo.Map(r.Change.Comparisons, func(c report.Comparison, _ int) string { return c.String() })
}

func TestEachFailureIsAttributed(t *testing.T) {
	g, r := NewWithT(t), newBench(t, "P/F", "F/P", "FP/P", "F/F", "F/PPPPF", "F/S", "X/B", "X/X", "XXB/B", "B/B").run()
	g.Expect(comparisons(r)).To(HaveExactElements(
		"caused: s-2 (failed 6 of 6 runs with the change, and 0 of 5 on the base)",
		"caused: s-3 (failed 1 of 6 runs with the change, and 0 of 5 on the base)",
		"base: s-4 (failed 6 of 6 runs with the change, and 5 of 5 on the base)",
		"flaky: s-5 (failed 6 of 6 runs with the change, and 1 of 5 on the base)",
		"caused: s-6 (failed 6 of 6 runs with the change, and is skipped on the base)",
		"fixed: s-7 (the bug showed in 0 of 6 runs with the change, and in 5 of 5 on the base)",
	))
	g.Expect(r.Fails()).To(BeTrue())
	g.Expect(r.Problem()).To(BeEmpty())
}

func TestTheBaseIsNotCompiledUnlessASpecFails(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "P/F")
	g.Expect(b.run().Result).To(Equal(report.RunPassed))
	g.Expect(b.base.compiled).To(BeZero())
}

func TestAChangeThatBreaksHundredsOfSpecsIsStoppedAtTen(t *testing.T) {
	g, b := NewWithT(t), newBench(t, lo.Times(300, func(int) string { return "F/P" })...)
	r := b.run()
	g.Expect(r.Conclusion()).To(Equal("The change causes 10 specs to fail. The run stopped there, with 290 specs to go."))
	g.Expect(b.change.ran()).To(HaveLen(60))
	g.Expect(r.Change.Covered).To(BeFalse())
}

func TestABrokenBaseCannotHideWhatTheChangeCauses(t *testing.T) {
	g, b := NewWithT(t), newBench(t, append(lo.Times(25, func(int) string { return "F/F" }), "F/P")...)
	r := b.run()
	g.Expect(comparisons(r)).To(ContainElements(
		"base: s-25 (failed 1 of 1 run with the change, and 1 of 1 on the base)",
		"caused: s-26 (failed 6 of 6 runs with the change, and 0 of 5 on the base)",
	))
	g.Expect(b.base.ran()).To(HaveLen(10*5 + 15 + 5))
	g.Expect(b.base.compiled).To(Equal(1))
}

func TestAControllerThatDoesNotStart(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "P/P", "P/P", "P/P")
	b.change.notStart = cluster.KarpenterError{Cause: errors.New("panic")}
	r := b.run()
	g.Expect(comparisons(r)).To(HaveExactElements("caused: s-1 (failed 6 of 6 runs with the change, and 0 of 5 on the base)"))
	g.Expect(r.Error).To(BeEmpty())

	b.specs = b.specs[:1]
	g.Expect(b.run().Change.Covered).To(BeFalse(), "what the controller executed is lost")

	b.base.notStart = b.change.notStart
	r = b.run()
	g.Expect(r.Error).To(MatchRegexp("on the base: Karpenter does not start: .*panic"))
	g.Expect(r.Conclusion()).To(HavePrefix("The run is incomplete"))
}

func TestNoVerdictComesFromASideThatDoesNotWork(t *testing.T) {
	for want, spoil := range map[string]func(*bench){
		"^no syntax":             func(b *bench) { b.change.prepared, b.options.OnlyChanged = errors.New("no syntax"), true },
		"on the base: no syntax": func(b *bench) { b.base.prepared = errors.New("no syntax") },
		"no etcd":                func(b *bench) { b.change.notStart = errors.New("no etcd") },
	} {
		g, b := NewWithT(t), newBench(t, "F/P")
		spoil(b)
		r := b.run()
		g.Expect(r.Error).To(MatchRegexp(want))
		g.Expect(r.Change.Comparisons).To(BeEmpty())
	}
}

func TestMeantChanges(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "F/P", "PPPF/P", "P/P")
	b.options.Meant = lo.Map(b.specs, func(s framework.Spec, _ int) report.Meant { return report.Meant{Spec: s.ID, Keys: []string{s.ID}} })
	r := b.run()
	g.Expect(r.Stale()).To(HaveExactElements(HaveField("Spec", "s-3")))
	g.Expect(r.Change.Comparisons).To(BeEmpty())
	g.Expect(r.Fails()).To(BeTrue())
}

func TestOnlyChanged(t *testing.T) {
	g, b := NewWithT(t), newBench(t, "P/P", "P/P", "F/P", "F/F", "F/P")
	b.options.OnlyChanged, b.edited = true, "// Package p.\n"+program
	g.Expect(b.run().Conclusion()).To(Equal("The change causes no unexpected failure. Left out 5 of 5 specs, which the change cannot affect."))
	g.Expect(append(b.change.ran(), b.base.ran()...)).To(BeEmpty())

	b.edited = program
	g.Expect(b.run().Result).To(Equal(report.RunPassed))
	g.Expect(b.base.ran()).To(HaveLen(5), "a run on the base itself fills the cache")

	b.edited = strings.Replace(program, "println(2)", "println(3)", 1) + "func unused() {\n\tprintln()\n}\n"
	r := b.run()
	g.Expect(lo.Uniq(b.change.ran())).To(HaveExactElements("s-2", "s-4"))
	g.Expect(b.base.ran()).To(HaveLen(5+5), "only the failure is run on the base")
	g.Expect(r.Fails()).To(BeFalse())
	g.Expect(r.Change.LeftOut).To(Equal(3))

	b.edited = strings.Replace(program, "println(1)", "println(3)", 1)
	r = b.run()
	g.Expect(r.Conclusion()).To(Equal("The change causes 1 spec to fail. The run stopped there, with 2 specs to go. "+
		"Left out 1 of 5 specs, which the change cannot affect."), "a spec that fails on the base is never left out")
	g.Expect(r.Change.Comparisons).To(HaveExactElements(And(HaveField("Spec", "s-3"), HaveField("At.First", 3))))
}
