package report

import (
	"fmt"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

// shard writes shard index of 2, in which one spec passed, and returns its directory.
func shard(t *testing.T, index int, changes ...func(*Report)) string {
	dir := claim(t)
	spec := Spec{ID: fmt.Sprint("a-", index), State: Passed, ClusterSeconds: 100}
	spec.Dir = lo.Must(dir.Mkdir("specs/" + spec.ID))
	lo.Must0(os.WriteFile(dir.Path(spec.Dir+"/spec.log"), []byte(dir.String()), 0o600))
	r := Report{WallSeconds: float64(index), Specs: []Spec{spec}, Setup: Setup{
		Karpenter: "v1", Seed: new(int64(index)), Selection: Selection{Digest: "same"}, Shard: Shard{index, 2},
	}}
	for _, change := range changes {
		change(&r)
	}
	r.Conclude()
	lo.Must0(r.Write(dir))
	return dir.String()
}

func merge(t *testing.T, dirs ...string) (merged Report, logOf func(Spec) string) {
	into := claim(t)
	lo.Must(lo.Must(ReadShards(dirs, into.String())).Merge(into))
	return lo.Must(Read(into.String())), func(s Spec) string { return string(lo.Must(os.ReadFile(into.Path(s.Dir + "/spec.log")))) }
}

func TestMergeJoinsResultsAndFiles(t *testing.T) {
	g, one, two := NewWithT(t), shard(t, 1), shard(t, 2)
	merged, logOf := merge(t, two, one)
	g.Expect(merged).To(And(HaveField("Result", RunPassed), HaveField("WallSeconds", 2.0), HaveField("ClusterSeconds", 200.0)))
	g.Expect(merged.Shard).To(BeZero())
	g.Expect(merged.Seed).To(BeNil())
	g.Expect(merged.Specs).To(HaveExactElements(WithTransform(logOf, Equal(one)), WithTransform(logOf, Equal(two))))
}

func TestOnlyAllShardsTogetherMustHaveTestedSomething(t *testing.T) {
	g, skipped := NewWithT(t), func(r *Report) { r.Specs[0].State = Skipped }
	idle := shard(t, 1, skipped)
	g.Expect(Read(idle)).To(HaveField("Error", NothingTested))
	merged, _ := merge(t, idle, shard(t, 2))
	g.Expect(merged).To(And(HaveField("Result", RunPartial), HaveField("Error", "")))
	merged, _ = merge(t, idle, shard(t, 2, skipped))
	g.Expect(merged).To(And(HaveField("Result", RunFailed), HaveField("Error", NothingTested)))
}

func TestMergeTakesReportsWithoutTheirFiles(t *testing.T) {
	g, one := NewWithT(t), shard(t, 1)
	g.Expect(os.RemoveAll(one + "/specs")).To(Succeed())
	merged, _ := merge(t, one, shard(t, 2))
	g.Expect(merged.Result).To(Equal(RunPassed))
	g.Expect(merged.Specs).To(HaveExactElements(HaveField("Dir", ""), HaveField("Dir", "specs/a-2")))
}

func TestMergeWantsEveryShardForEachNodeImage(t *testing.T) {
	g := NewWithT(t)
	on := func(image string) func(*Report) { return func(r *Report) { r.KindNodeImage = image } }
	dirs := []string{shard(t, 1, on("old")), shard(t, 1, on("new")), shard(t, 2, on("old")), shard(t, 2, on("new"))}
	merged, logOf := merge(t, dirs...)
	g.Expect(merged.Result).To(Equal(RunPassed))
	g.Expect(merged.Specs[1].Title()).To(Equal("a-1 on new"))
	g.Expect(lo.Map(merged.Specs, func(s Spec, _ int) string { return logOf(s) })).To(Equal(dirs))

	merged, _ = merge(t, dirs[:3]...)
	g.Expect(merged.Error).To(Equal("shard 2/2 on new is missing"))
}

func TestMergeFailsUnlessTheShardsMakeOneWholeRun(t *testing.T) {
	for want, others := range map[string][]string{
		"shard 2/2 is missing":        nil,
		"has no report.json":          {shard(t, 2), t.TempDir()},
		"duplicates shard 1/2":        {shard(t, 2), shard(t, 1)},
		"another selection":           {shard(t, 2, func(r *Report) { r.Selection.Digest = "other" })},
		`shards is "3", not "2"`:      {shard(t, 2, func(r *Report) { r.Shard.Count = 3 })},
		`Karpenter is "v2", not "v1"`: {shard(t, 2, func(r *Report) { r.Karpenter = "v2" })},
		"did not finish":              {shard(t, 2, func(r *Report) { r.Interrupted = true })},
		"no Docker":                   {shard(t, 2, func(r *Report) { r.Karpenter, r.Error = "", "no Docker" })},
	} {
		g := NewWithT(t)
		merged, _ := merge(t, append([]string{shard(t, 1)}, others...)...)
		g.Expect(merged.Error).To(ContainSubstring(want))
		g.Expect(merged.Result).To(Equal(RunFailed))
		g.Expect(lo.CountBy(merged.Specs, func(s Spec) bool { return s.ID == "a-1" })).To(Equal(1), want)
	}
}
