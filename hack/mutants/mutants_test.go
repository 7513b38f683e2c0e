package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/internal/coverage"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

func TestEveryBugFitsKarpenterAndNamesSpecsThatExist(t *testing.T) {
	g := NewWithT(t)
	karpenter := lo.Must(findKarpenter(t.Context()))
	bugs, err := readBugs(t.Context(), "bugs", regexp.MustCompile(""), karpenter)
	g.Expect(err).NotTo(HaveOccurred())
	specs := suites.All()
	for _, bug := range bugs {
		g.Expect(named(specs, bug.specs)).Error().NotTo(HaveOccurred(), bug.name)
		g.Expect(bug.files).NotTo(Equal(lo.Must(readFiles(karpenter, bug.paths()))), bug.name)
	}
	g.Expect(planBuilds(bugs, karpenter)).Error().NotTo(HaveOccurred())
}

func TestBadOptionsSayWhy(t *testing.T) {
	for message, opts := range map[string]options{
		"no regular expression": {selection: "(", mostSpecs: 1, procs: 1},
		"no bug's name matches": {selection: "^absent$", mostSpecs: 1, procs: 1},
		"cannot be -1":          {sample: -1, mostSpecs: 1, procs: 1},
		"SPECS is":              {sample: 1, procs: 1},
		"PROCS is":              {sample: 1, mostSpecs: 1},
		"artifacts in COVERAGE": {sample: 1, mostSpecs: 1, procs: 1, coverage: t.TempDir()},
	} {
		NewWithT(t).Expect(run(t.Context(), opts)).To(MatchError(ContainSubstring(message)))
	}
}

func TestASeedDecidesTheSample(t *testing.T) {
	g := NewWithT(t)
	changes := lo.Must(allChanges(lo.Must(findKarpenter(t.Context()))))
	names := func(n int, seed int64) []string {
		return lo.Map(lo.Must(draw(changes, n, seed)), func(m mutant, _ int) string { return m.name })
	}
	g.Expect(names(20, 1)[:10]).To(Equal(names(10, 1)))
	g.Expect(names(10, 2)).NotTo(Equal(names(10, 1)))
	g.Expect(draw(changes, len(changes)+1, 1)).Error().To(MatchError(ContainSubstring("lower SAMPLE")))

	all := lo.Map(changes, func(c change, _ int) string { return c.name() })
	g.Expect(lo.FindDuplicates(all)).To(BeEmpty())
	g.Expect(lo.Without(lo.Keys(lo.Must(readAside("set-aside.txt"))), all...)).To(BeEmpty(), "these are set aside, but no longer exist")
}

const mainFile = "pkg/state/main.go"

const program = `package main

import (
	"errors"
	"fmt"
	"log"
)

const limit = 3

func main() {
	log.Print("counting")
	fmt.Println(count())
}

func count() (n int, err error) {
next:
	for i := range limit {
		if i < 1 {
			continue next
		}
		n++
	}
	if err = errors.ErrUnsupported; err != nil {
		return n, err
	}
	return n, nil
}
`

// compileMutants returns a function that runs the program with one of some mutants.
func compileMutants(t *testing.T, tree string, mutants []mutant) func(name string) (string, error) {
	g := NewWithT(t)
	builds := lo.Must(planBuilds(mutants, tree))
	g.Expect(builds).To(HaveLen(1))
	g.Expect(writeFiles(tree, builds[0].files)).To(Succeed())
	compiler := exec.CommandContext(t.Context(), "go", "build", "-o", "program", "./pkg/state")
	compiler.Dir, compiler.Stderr = tree, t.Output()
	g.Expect(compiler.Run()).To(Succeed())
	return func(name string) (string, error) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(tree, "program"))
		cmd.Env = []string{variable + "=" + name}
		out, err := cmd.Output()
		return strings.TrimSpace(string(out)), err
	}
}

func programTree(t *testing.T) string {
	tree := t.TempDir()
	lo.Must0(writeFiles(tree, map[string]string{"go.mod": "module program\ngo 1.25\n", mainFile: program}))
	return tree
}

func TestOneProgramActsOutEachMutant(t *testing.T) {
	g, tree := NewWithT(t), programTree(t)
	mutants := lo.Map(lo.Must(allChanges(tree)), func(c change, _ int) mutant { return c.mutant() })
	output := compileMutants(t, tree, mutants)

	g.Expect(output("")).To(Equal("2 unsupported operation"))
	g.Expect(lo.SliceToMap(mutants, func(m mutant) (string, string) {
		return strings.TrimPrefix(m.wrong, mainFile+":"), lo.CoalesceOrEmpty(m.aside, lo.Must(output(m.name)))
	})).To(Equal(map[string]string{
		`12: statement dropped: log.Print("counting")`:    "it changes only a log line",
		"13: statement dropped: fmt.Println(count())":     "",
		"18: constant changed: limit becomes (2 * limit)": "5 unsupported operation",
		"19: condition negated: i < 1":                    "1 unsupported operation",
		"19: boundary moved: i < 1 becomes i <= 1":        "1 unsupported operation",
		"19: constant changed: 1 becomes (1 + 1)":         "1 unsupported operation",
		"20: statement dropped: continue next":            "3 unsupported operation",
		"22: statement dropped: n++":                      "0 unsupported operation",
		"24: error check dropped: err != nil":             "2 <nil>",
	}))
}

func edited(name string, oldAndNew ...string) mutant {
	return mutant{name: name, files: map[string]string{mainFile: strings.NewReplacer(oldAndNew...).Replace(program)}}
}

func TestAMutantMayImportMoreButNotTakeAllTheMemory(t *testing.T) {
	g := NewWithT(t)
	keeping := func(chunks string) string {
		return "var kept [][]byte; for range " + chunks + " { kept = append(kept, make([]byte, 64<<20)) }; n = len(kept)"
	}
	output := compileMutants(t, programTree(t), []mutant{
		edited("imports", `"log"`, `"log"; "math"`, "n++", "n += math.MaxInt8"),
		edited("modest", "n++", keeping("4")), edited("greedy", "n++", keeping("64")),
	})
	g.Expect(output("imports")).To(HavePrefix("254 "))
	g.Expect(output("modest")).To(HavePrefix("4 "))
	if runtime.GOOS == "linux" {
		// Go's collector does not check every allocation of its own, and then dies of a nil pointer.
		_, err := output("greedy")
		g.Expect(err).To(HaveField("Stderr", MatchRegexp(`out of memory|cannot allocate memory|(?s)SIGSEGV.*runtime\.gcBgMarkWorker`)))
	}
}

func TestAChangeOutsideFunctionsHasABuildOfItsOwn(t *testing.T) {
	limit, crd := edited("limit", "limit = 3", "limit = 4"), mutant{name: "crd", files: map[string]string{"crd.yaml": ""}}
	builds := lo.Must(planBuilds([]mutant{limit, crd}, programTree(t)))
	NewWithT(t).Expect(builds[1:]).To(Equal([]build{{mutants: []mutant{limit}, files: limit.files}, {mutants: []mutant{crd}, files: crd.files}}))
}

func specsCalled(ids ...string) []framework.Spec {
	return lo.Map(ids, func(id string, _ int) framework.Spec { return framework.Spec{ID: id} })
}

// failing stands for a Karpenter on which some specs fail, and notes the specs that it runs.
func failing(ran *[]string, ids ...string) runFunc {
	return func(_ context.Context, specs []framework.Spec, _ string) (r report.Report, _ error) {
		for _, spec := range specs {
			state := report.Skipped
			if len(r.In(report.Failed)) == 0 {
				*ran, state = append(*ran, spec.ID), report.Passed
				if slices.Contains(ids, spec.ID) {
					state = report.Failed
				}
			}
			r.Specs = append(r.Specs, report.Spec{ID: spec.ID, State: state, Reason: "too late"})
		}
		return r, nil
	}
}

func TestACatchCountsOnlyIfTheSpecPassesWithoutTheMutant(t *testing.T) {
	g := NewWithT(t)
	var with, without []string
	plain, specs := &baseline{run: failing(&without, "broken"), passed: map[string]bool{}}, specsCalled("blind", "broken", "sharp", "spare")

	g.Expect(try(t.Context(), failing(&with, "broken", "sharp"), plain, specs, "")).
		To(Equal(result{Verdict: caught, Spec: "sharp", Reason: "too late", Passed: 1, FailAnyway: []string{"broken"}}))
	g.Expect(with).To(Equal([]string{"blind", "broken", "sharp"}))
	g.Expect(try(t.Context(), failing(&with, "broken"), plain, specs, "")).To(Equal(result{Verdict: survived, Passed: 3, FailAnyway: []string{"broken"}}))
	g.Expect(without).To(Equal([]string{"broken", "sharp"}))
}

func TestAClusterThatBreaksIsNoCatch(t *testing.T) {
	broken := func(context.Context, []framework.Spec, string) (report.Report, error) {
		return report.Report{Error: "etcd ended unexpectedly", Specs: []report.Spec{{State: report.Failed}}}, nil
	}
	plain := &baseline{run: failing(new([]string)), passed: map[string]bool{}}
	NewWithT(t).Expect(try(t.Context(), broken, plain, specsCalled("any"), "")).Error().To(MatchError(ContainSubstring("etcd")))
}

func TestTheLikeliestSpecsComeFirst(t *testing.T) {
	g := NewWithT(t)
	c := chooser{specs: specsCalled("elsewhere", "slow", "passing", "focused"), seconds: map[string]float64{"slow": 60}, catches: map[string][]string{}}
	c.covered.Blocks = lo.Times(4, func(i int) coverage.Block { return coverage.Block{File: "a.go", StartLine: i + 1, EndLine: i + 1} })
	c.covered.Specs = map[string]coverage.Set{"elsewhere": {0b0010}, "slow": {0b0101}, "passing": {0b0001}, "focused": {0b0101}}
	reaching := func(line int) []string {
		return lo.Map(c.reaching(mutant{places: []place{{"a.go", line, line}}}), func(spec framework.Spec, _ int) string { return spec.ID })
	}
	g.Expect(reaching(1)).To(Equal([]string{"focused", "passing", "slow"}))
	c.remember(mutant{places: []place{{file: "a.go"}}}, "passing")
	g.Expect(reaching(1)).To(Equal([]string{"passing", "focused", "slow"}))
	g.Expect(reaching(4)).To(BeEmpty())
	c.covered.StartUp.Add(3)
	g.Expect(reaching(4)).To(HaveLen(4))
}

func TestAFocusReplacesTheChoiceOfSpecs(t *testing.T) {
	g := NewWithT(t)
	e, m := experiment{specs: specsCalled("drift-01", "drift-02", "repair-01")}, mutant{specs: []string{"repair-01"}}
	g.Expect(matching(e.specs, "")).To(BeEmpty())
	g.Expect(e.candidates(m)).To(HaveExactElements(HaveField("ID", "repair-01")))
	e.focused = lo.Must(matching(e.specs, "^drift"))
	g.Expect(e.candidates(m)).To(HaveExactElements(HaveField("ID", "drift-01"), HaveField("ID", "drift-02")))
	g.Expect(matching(e.specs, "drfit")).Error().To(MatchError(ContainSubstring("make list")))
	g.Expect(matching(e.specs, "(")).Error().To(MatchError(ContainSubstring("no regular expression")))
}

func TestProgressIsTakenUpOnlyForTheSameInputs(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "sample.json")
	first := lo.Must(readProgress(file, "a"))
	first.Passed["sharp"], first.Results["one"] = true, result{Verdict: caught, Spec: "sharp"}
	g.Expect(first.save(file)).To(Succeed())
	g.Expect(readProgress(file, "a")).To(Equal(first))
	g.Expect(readProgress(file, "b")).To(Equal(newProgress("b")))
	g.Expect(readProgress(file+".old", "a")).To(Equal(first))

	g.Expect(os.WriteFile(file, []byte("{"), 0o600)).To(Succeed())
	_, err := readProgress(file, "a")
	g.Expect(err).To(MatchError(ContainSubstring("remove it")))
}

func TestTheEstimateLeavesOutOnlyWhatIsSetAside(t *testing.T) {
	results := append(slices.Repeat([]result{{Verdict: caught}}, 8), result{Verdict: survived}, result{Verdict: notReached}, result{Verdict: setAside})
	NewWithT(t).Expect(estimate(results)).To(Equal("8 of 10 is 80% (95% Wilson interval: 49% to 94%)."))
}
