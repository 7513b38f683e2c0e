package build

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestADirectoryThatIsNoUsableKarpenter(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	const goMod = "module " + karpenterModule + "\n"
	for name, c := range map[string]struct{ dir, cause string }{
		"missing":        {filepath.Join(t.TempDir(), "typo"), "typo: no such file"},
		"no module":      {t.TempDir(), "go.mod: no such file"},
		"a provider":     {write(t, t.TempDir(), map[string]string{"go.mod": "module example.com/provider\r\n"}), `its module is "example.com/provider"`},
		"no CRDs":        {write(t, t.TempDir(), map[string]string{"go.mod": goMod}), crdDir},
		"other packages": {write(t, t.TempDir(), map[string]string{"go.mod": goMod, crdDir + "/a.yaml": ""}), "not with Sawhorse's provider"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(Local(t.Context(), Options{Karpenter: c.dir})).Error().
				To(MatchError(And(ContainSubstring(c.cause), ContainSubstring(supported))))
		})
	}
}

func TestACheckoutSuppliesTheControllerAndTheCRDs(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out tests that compile Karpenter")
	}
	g, ctx := NewWithT(t), t.Context()
	released, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", karpenterModule).Output()
	g.Expect(err).NotTo(HaveOccurred())
	tree := filepath.Join(t.TempDir(), "my karpenter")
	g.Expect(os.CopyFS(tree, os.DirFS(strings.TrimSpace(string(released))))).To(Succeed())
	git(ctx, tree, "init")
	git(ctx, tree, "add", ".")
	git(ctx, tree, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "-m", "Release")
	write(t, tree, map[string]string{
		"pkg/operator/edit.go": `package operator; import "os"; func init() { print("edited"); os.Exit(0) }`,
		crdDir + "/new.yaml":   "",
	})
	changes := git(ctx, tree, "status", "--porcelain", "--ignored")
	goMod, _ := os.ReadFile("../../go.mod")

	built, err := Local(ctx, Options{Karpenter: tree, NoControlPlane: true, NoWorker: true})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(exec.Command(built.Controller, "--help").CombinedOutput()).To(BeEquivalentTo("edited"))
	g.Expect(filepath.Join(built.CRDs, "new.yaml")).To(BeARegularFile())
	g.Expect(built.Karpenter.String()).To(MatchRegexp(`my karpenter at [0-9a-f]{12}, with uncommitted changes$`))
	g.Expect(exec.Command("go", "version", "-m", built.Cloud).Output()).NotTo(ContainSubstring("my karpenter"))

	g.Expect(git(ctx, tree, "status", "--porcelain", "--ignored")).To(Equal(changes))
	g.Expect(os.ReadFile("../../go.mod")).To(Equal(goMod))
}
