package image

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func imageOf(t *testing.T, content string) Image {
	path := filepath.Join(t.TempDir(), "built")
	lo.Must0(os.WriteFile(path, []byte(content), 0o600))
	return lo.Must(Build("arm64", map[string]string{"cloud": path}))
}

func TestTheArchiveHoldsOnlyTheBinariesForAUserWhoIsNotRoot(t *testing.T) {
	g, built := NewWithT(t), imageOf(t, "program")
	loaded, err := tarball.Image(func() (io.ReadCloser, error) { return built.Archive(), nil }, &built.tag)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(loaded.ConfigFile()).To(And(HaveField("Architecture", "arm64"), HaveField("Config.User", "65532:65532")))

	files := tar.NewReader(mutate.Extract(loaded))
	g.Expect(files.Next()).To(And(HaveField("Name", "cloud"), HaveField("Mode", BeEquivalentTo(0o555))))
	g.Expect(io.ReadAll(files)).To(BeEquivalentTo("program"))
	g.Expect(files.Next()).Error().To(MatchError(io.EOF))
}

func TestTheNameChangesWithTheContentsAlone(t *testing.T) {
	NewWithT(t).Expect(imageOf(t, "a").Name()).To(And(Equal(imageOf(t, "a").Name()), Not(Equal(imageOf(t, "b").Name()))))
}
