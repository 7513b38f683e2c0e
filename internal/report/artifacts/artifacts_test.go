package artifacts

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func put(names ...string) {
	for _, name := range names {
		lo.Must0(os.MkdirAll(filepath.Dir(name), 0o755))
		lo.Must0(os.WriteFile(name, []byte(name), 0o644))
	}
}

func files() (names []string) {
	lo.Must0(filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != listFile {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// fill writes what a run does, into the working directory.
func fill() (*Dir, string) {
	dir := lo.Must(Claim(".", "report.json"))
	lo.Must0(dir.WriteFile("report.json", []byte("{}")))
	spec := lo.Must(dir.Mkdir("specs/a"))
	put(dir.Path(spec+"/spec.log"), dir.Path(spec+"/deep/er.log"))
	return dir, spec
}

func TestARunReplacesTheLastAndNothingElse(t *testing.T) {
	t.Chdir(t.TempDir())
	g := NewWithT(t)
	put("thesis.tex", "specs/a/mine.md")
	dir, spec := fill()
	g.Expect(spec).To(Equal("specs/a.2"))
	g.Expect(dir.Release()).To(Succeed())
	put("specs/a.2/notes.txt")

	for range 2 {
		g.Expect(lo.Must(Claim(".", "report.json")).Release()).To(Succeed())
		g.Expect(files()).To(ConsistOf("thesis.tex", "specs/a/mine.md", "specs/a.2/notes.txt"))
	}
	g.Expect("specs/a.2/deep").NotTo(BeADirectory())
}

func TestTheResultsOfAKilledRunAreReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	g := NewWithT(t)
	dir, _ := fill()
	g.Expect(dir.close()).To(Succeed()) // all that the kernel does for a killed process

	g.Expect(lo.Must(Claim(".", "report.json")).Release()).To(Succeed())
	g.Expect(files()).To(BeEmpty())
}

func TestSomebodyElsesFileIsNeverOverwritten(t *testing.T) {
	t.Chdir(t.TempDir())
	g := NewWithT(t)
	put("report.json")
	g.Expect(Claim(".", "report.json")).Error().To(MatchError(ContainSubstring("choose another directory")))
	dir := lo.Must(Claim("."))
	g.Expect(dir.WriteFile("report.json", nil)).To(MatchError(ContainSubstring("choose another directory")))
	g.Expect(dir.Release()).To(Succeed())
	g.Expect(os.ReadFile("report.json")).To(BeEquivalentTo("report.json"))
	g.Expect(Claim("report.json")).Error().To(MatchError(ContainSubstring("not a directory")))
}

func TestADamagedListReachesNothingOutside(t *testing.T) {
	t.Chdir(t.TempDir())
	g := NewWithT(t)
	put("precious/file", "out/mine")
	for _, line := range []string{"../precious/", "../precious/file", "./", "/"} {
		g.Expect(os.WriteFile("out/"+listFile, []byte(line+"\n"), 0o644)).To(Succeed())
		if dir, err := Claim("out"); err == nil {
			g.Expect(dir.Release()).To(Succeed())
		}
		g.Expect(files()).To(ConsistOf("precious/file", "out/mine"), line)
	}
}

func TestRunsAtOnceDoNotCollide(t *testing.T) {
	t.Chdir(t.TempDir())
	g := NewWithT(t)
	first := lo.Must(Claim(""))
	g.Expect(first.WriteFile("report.json", nil)).To(Succeed())
	second := lo.Must(Claim(""))
	g.Expect([]string{first.String(), second.String()}).To(HaveExactElements("_artifacts", "_artifacts-2"))
	g.Expect(Claim(DefaultName)).Error().To(MatchError(errInUse))
	g.Expect("_artifacts/report.json").To(BeARegularFile())
	g.Expect(first.Release()).To(Succeed())
	g.Expect(second.Release()).To(Succeed())
}
