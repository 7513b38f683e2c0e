package page_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/page"
)

const hostile = `</script><!--<img src=x onerror="document.title='owned'"> "a&b" 100% #1+1`

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// historyOf has that many NodeClaims, a second apart, and the text wherever a user's or Karpenter's words can stand.
func historyOf(g Gomega, claims int, text string) *fstest.MapFile {
	h := history.New(nil)
	h.AddMark(history.Mark{At: start, Kind: history.Step, Text: text})
	for i := range claims {
		name := fmt.Sprintf("%s-%d", text, i)
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}}
		g.Expect(h.Add(start.Add(time.Duration(i+1)*time.Second), claim, false)).To(Succeed())
	}
	event := &corev1.Event{Source: corev1.EventSource{Component: "karpenter"}, Reason: text, Message: text}
	g.Expect(h.Add(start.Add(time.Second), event, false)).To(Succeed())
	h.AddMark(history.Mark{At: start.Add(time.Hour), Kind: history.Failure, Text: text})
	var file bytes.Buffer
	g.Expect(h.Write(&file)).To(Succeed())
	return &fstest.MapFile{Data: file.Bytes()}
}

func writePage(t *testing.T) string {
	g := NewWithT(t)
	logLine := lo.Must(json.Marshal(map[string]string{"time": start.Add(time.Second).Format(time.RFC3339), "message": "logged " + hostile}))
	html, err := page.Render(report.Report{Result: report.RunFailed, Error: hostile, Specs: []report.Spec{
		{ID: "drift-01", Variant: "label", Suite: "drift", Name: "replaces a node", State: report.Passed, Dir: "damaged"},
		{ID: "scale-01", Suite: "scale", State: report.Passed, Dir: "large"},
		{ID: "repair-09", Suite: "repair", State: report.Skipped, Reason: "the provider lacks spot"},
		{
			ID: "repair-01", Variant: hostile, Suite: hostile, Name: hostile, State: report.Failed, Reason: hostile, Dir: "hostile",
			BugReport: "javascript:alert(1)", Notes: []string{hostile}, Failure: &report.Failure{Evidence: hostile, Rerun: hostile},
		},
	}}, fstest.MapFS{
		"damaged/history.jsonl":  {Data: []byte("{\"version\":1}\n{")},
		"large/history.jsonl":    historyOf(g, 1000, "node"),
		"hostile/history.jsonl":  historyOf(g, 2, hostile),
		"hostile/controller.log": {Data: logLine},
	})
	g.Expect(err).NotTo(HaveOccurred())
	file := filepath.Join(t.TempDir(), report.HTMLFile)
	g.Expect(os.WriteFile(file, html, 0o600)).To(Succeed())
	return "file://" + file
}

func startBrowser(t *testing.T) *rod.Browser {
	program, found := launcher.LookPath()
	if !found || testing.Short() {
		t.Skip("needs Chromium or Chrome, and no -short")
	}
	process := launcher.New().Bin(program).Leakless(false).NoSandbox(os.Geteuid() == 0).
		Set("disable-gpu").Set("disable-quic").Set("disable-component-update")
	browser := rod.New().ControlURL(process.MustLaunch()).MustConnect()
	t.Cleanup(func() {
		browser.MustClose()
		process.Cleanup()
	})
	return browser
}

func texts(tab *rod.Page, selector string) []string {
	return lo.Map(tab.MustElements(selector), func(e *rod.Element, _ int) string { return e.MustText() })
}

func TestPage(t *testing.T) {
	browser, address := startBrowser(t), writePage(t)
	visit := func(name, fragment string, check func(Gomega, *rod.Page)) {
		t.Run(name, func(t *testing.T) {
			tab := browser.MustPage(address + fragment).Timeout(2 * time.Minute).WithPanic(func(v any) { t.Fatal(v) })
			defer tab.MustClose()
			tab.MustElement("h1")
			check(NewWithT(t), tab)
		})
	}

	visit("failures come first, and filters narrow the list", "", func(g Gomega, tab *rod.Page) {
		g.Expect(texts(tab, "h2")).To(HaveExactElements("Failures", "drift", "scale", "repair"))
		tab.MustElement("input[value=passed]").MustClick()
		g.Expect(texts(tab, "h2")).To(HaveExactElements("Failures", "repair"))
		tab.MustElement("input[type=search]").MustInput("LACKS provider")
		g.Expect(texts(tab, "td a")).To(HaveExactElements("repair-09"))
	})

	visit("hostile text stays text, and a link with it works", "", func(g Gomega, tab *rod.Page) {
		tab.MustElement("td a").MustClick()
		tab.MustElement(".chart")
		tab.MustReload()
		tab.MustElement(".claim button").MustClick()
		g.Expect(tab.MustElement("h1").MustText()).To(HavePrefix("repair-01/" + hostile))
		g.Expect(texts(tab, ".claim .label")).To(HaveExactElements(hostile+"-0", hostile+"-1"))
		g.Expect(texts(tab, ".moment details[open] pre")).To(ConsistOf(HavePrefix("+ metadata.name: " + hostile + "-0")))
		g.Expect(texts(tab, ".logs pre")).To(ConsistOf("1.0s karpenter logged " + hostile))
		g.Expect(tab.MustElements(`img, a:not([href^="#"])`)).To(BeEmpty())
		g.Expect(tab.MustEval(`() => performance.getEntriesByType("resource").length`).Int()).To(BeZero())
	})

	visit("the keyboard reaches any of a thousand NodeClaims", "#scale-01", func(g Gomega, tab *rod.Page) {
		g.Expect(tab.MustEval(`() => document.querySelectorAll(".claim").length`).Int()).To(Equal(1000))
		tab.Keyboard.MustType(input.Tab, input.Tab, input.Enter)
		g.Expect(tab.MustElement(".moment summary").MustText()).To(HaveSuffix("The spec failed"))
		tab.Keyboard.MustType(input.ArrowDown, input.ArrowDown, input.ArrowDown, input.ArrowDown, input.Enter)
		g.Expect(tab.MustElement(".moment .item").MustText()).To(ContainSubstring("node-1 is launching for 59m58s"))
		g.Expect(tab.MustElements(`.chart [tabindex="0"]`)).To(HaveLen(1))
	})

	visit("a damaged history costs only its timeline", "#drift-01/label", func(g Gomega, tab *rod.Page) {
		g.Expect(tab.MustElement("main").MustText()).To(ContainSubstring("No timeline: damaged/history.jsonl: the history is damaged at line 2"))
	})

	t.Run("a rehearsal opens on its answer", func(t *testing.T) {
		g, file := NewWithT(t), filepath.Join(t.TempDir(), report.HTMLFile)
		html := lo.Must(page.Render(lo.Must(report.Read("../testdata/v1-rehearsal")), fstest.MapFS{}))
		g.Expect(os.WriteFile(file, html, 0o600)).To(Succeed())
		tab := browser.MustPage("file://" + file).Timeout(2 * time.Minute).WithPanic(func(v any) { t.Fatal(v) })
		defer tab.MustClose()
		g.Expect(tab.MustElement("h1").MustText()).To(HavePrefix("Rehearsal of zone-outage"))
		g.Expect(texts(tab, "td")).To(ContainElements("breaker", "Drifted: NodeClassDrifted"))
		g.Expect(tab.MustElement("pre").MustText()).To(And(ContainSubstring("66% (2 of 3)"), ContainSubstring("a <b>budget</b>")))
		g.Expect(tab.MustElements(".chart svg")).To(HaveLen(3))
	})

	visit("it follows the colour scheme", "", func(g Gomega, tab *rod.Page) {
		for scheme, paper := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(18, 22, 28)"} {
			features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
			g.Expect(proto.EmulationSetEmulatedMedia{Features: features}.Call(tab)).To(Succeed())
			g.Expect(tab.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str()).To(Equal(paper))
		}
	})
}
