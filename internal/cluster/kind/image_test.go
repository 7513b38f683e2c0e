package kind

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func imageOf(t *testing.T, content string) (name.Tag, v1.Image) {
	path := filepath.Join(t.TempDir(), "built")
	lo.Must0(os.WriteFile(path, []byte(content), 0o600))
	return lo.Must2(buildImage("arm64", map[string]string{"cloud": path}))
}

func TestTheImageHoldsOnlyTheBinariesForAUserWhoIsNotRoot(t *testing.T) {
	g := NewWithT(t)
	_, loaded := imageOf(t, "program")
	g.Expect(loaded.ConfigFile()).To(And(HaveField("Architecture", "arm64"), HaveField("Config.User", "65532:65532")))

	files := tar.NewReader(mutate.Extract(loaded))
	g.Expect(files.Next()).To(And(HaveField("Name", "cloud"), HaveField("Mode", BeEquivalentTo(0o555))))
	g.Expect(io.ReadAll(files)).To(BeEquivalentTo("program"))
	g.Expect(files.Next()).Error().To(MatchError(io.EOF))
}

func TestTheNameChangesWithTheContentsAlone(t *testing.T) {
	first, _ := imageOf(t, "a")
	same, _ := imageOf(t, "a")
	other, _ := imageOf(t, "b")
	NewWithT(t).Expect(first).To(And(Equal(same), Not(Equal(other))))
}
