package page_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
)

var (
	process *launcher.Launcher
	browser = sync.OnceValue(func() *rod.Browser {
		program, _ := launcher.LookPath()
		process = launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
			Set("disable-gpu").Set("disable-quic").Set("disable-component-update")
		return rod.New().ControlURL(process.MustLaunch()).MustConnect()
	})
)

func TestMain(m *testing.M) {
	m.Run()
	if process != nil {
		browser().MustClose()
		process.Cleanup()
	}
}

// stored returns the report and the files of a real run. testdata/README.md says how each was made.
func stored(t *testing.T, name string) (report.Report, fs.FS) {
	archive, dir := lo.Must(zip.OpenReader("testdata/"+name+".zip")), t.TempDir()
	defer archive.Close()
	lo.Must0(os.CopyFS(dir, archive))
	return lo.Must(report.Read(dir)), os.DirFS(dir)
}

// publish writes a page, and returns its address.
func publish(t testing.TB, r report.Report, files fs.FS) string {
	if _, found := launcher.LookPath(); !found || testing.Short() {
		t.Skip("needs Chromium or Chrome, and no -short")
	}
	file := filepath.Join(t.TempDir(), report.HTMLFile)
	lo.Must0(os.WriteFile(file, lo.Must(page.Render(r, files)), 0o600))
	return "file://" + file
}

func publishStored(t *testing.T, name string) string {
	r, files := stored(t, name)
	return publish(t, r, files)
}

// tab is an open page, with assertions.
type tab struct {
	*rod.Page
	*WithT
}

// visit checks a page in a phone's window and in a laptop's. In both, nothing may stick out sideways or throw.
func visit(t *testing.T, name, address string, check func(tab)) {
	for _, width := range []int{375, 1280} {
		t.Run(fmt.Sprintf("%s at %d", name, width), func(t *testing.T) {
			p := tab{browser().MustPage().Timeout(time.Minute).WithPanic(func(v any) { t.Fatal(v) }), NewWithT(t)}
			defer p.MustClose()
			p.MustSetViewport(width, 720, 1, false).MustEvalOnNewDocument(`window.thrown = [];
				for (const kind of ["error", "unhandledrejection"]) addEventListener(kind, (e) => thrown.push(String(e.message ?? e.reason)))`)
			p.MustNavigate(address).MustElement("h1")
			check(p)
			p.Expect(p.MustEval(`() => document.documentElement.scrollWidth`).Int()).To(BeNumerically("<=", width))
			p.Expect(p.MustEval(`() => thrown.join()`).Str()).To(BeEmpty())
		})
	}
}

func (p tab) texts(selector string) (texts []string) {
	lo.Must0(p.MustEval(`(s) => [...document.querySelectorAll(s)].map((e) => e.textContent)`, selector).Unmarshal(&texts))
	return texts
}

// text waits for the element.
func (p tab) text(selector string) string { return p.MustElement(selector).MustText() }

// fact is the value beside a name.
func (p tab) fact(name string) string {
	return p.MustElementR("dt", "^"+name+"$").MustNext().MustText()
}

// readable is whether an element lies within the window, with nothing over its middle and none of its text cut off.
func (p tab) readable(e *rod.Element) bool {
	return e.MustEval(`() => {
		const box = this.getBoundingClientRect(), top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
		return box.x >= 0 && box.y >= 0 && box.right <= innerWidth && box.bottom <= innerHeight + 1 && this.contains(top) &&
			this.scrollWidth <= this.clientWidth + 1 && this.scrollHeight <= this.clientHeight + 1;
	}`).Bool()
}

// centred scrolls an element to the middle of the window.
func centred(e *rod.Element) *rod.Element {
	e.MustEval(`() => this.scrollIntoView({block: "center"})`)
	return e
}

func (p tab) prefer(scheme string) {
	p.Expect(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(p)).To(Succeed())
}
