package scratch

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestSweepsOnlyWhatItsOwnerLeft(t *testing.T) {
	g, parent := NewWithT(t), t.TempDir()
	create := func() *Dir {
		dir, err := NewIn(parent)
		g.Expect(err).NotTo(HaveOccurred())
		return dir
	}
	inUse, abandoned, foreign := create().Path(), create(), filepath.Join(parent, prefix+"notes")
	g.Expect(os.Mkdir(foreign, 0o700)).To(Succeed())
	abandoned.unlock() // as the kernel does when a process is killed
	runtime.GC()

	last := create()
	g.Expect(abandoned.Path()).NotTo(BeADirectory())
	g.Expect([]string{inUse, foreign}).To(HaveEach(BeADirectory()))
	g.Expect(last.Remove()).To(Succeed())
	g.Expect(last.Path()).NotTo(BeADirectory())
}

func TestIsPrivateAndHoldsASocketWhateverTMPDIR(t *testing.T) {
	g, long := NewWithT(t), filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	g.Expect(os.Mkdir(long, 0o700)).To(Succeed())
	t.Setenv("TMPDIR", long)
	dir, err := New()
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(dir.Remove()).To(Succeed()) }()

	g.Expect(os.Stat(dir.Path())).To(HaveField("Mode()", os.ModeDir|0o700))
	listener, err := net.Listen("unix", dir.Path("socket"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(listener.Close()).To(Succeed())
}
