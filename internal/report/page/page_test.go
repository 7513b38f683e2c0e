package page_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-rod/rod/lib/input"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func saved(h *history.History) *fstest.MapFile {
	var file bytes.Buffer
	lo.Must0(h.Write(&file))
	return &fstest.MapFile{Data: file.Bytes()}
}

func TestTheListOfSpecs(t *testing.T) {
	r, files := stored(t, "interrupted")
	address := publish(t, r, files)

	visit(t, "can be read, in the dark too", address, func(p tab) {
		for _, cell := range p.MustElement("tbody tr").MustElements("td") {
			p.Expect(p.readable(centred(cell))).To(BeTrue(), cell.MustText())
			p.Expect(cell.MustShape().Box().Height).To(BeNumerically("<", 80), "a squeezed column is tall: %s", cell.MustText())
		}
		for scheme, paper := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(18, 22, 28)"} {
			p.prefer(scheme)
			p.Expect(p.MustEval(`() => getComputedStyle(document.body).backgroundColor`).Str()).To(Equal(paper))
		}
	})

	visit(t, "has counts that follow the filters, which are in the address", address, func(p tab) {
		p.Expect(p.text("[role=status]")).To(Equal(fmt.Sprintf("%d of %[1]d shown", len(r.Specs))))
		p.MustElement("input[type=search]").MustInput("REPAIR-02/disk")
		p.MustElement("input[value=skipped]").MustClick()
		for range 2 {
			p.Expect(p.texts(".count")).To(HaveExactElements("0", "0", "0", "2"))
			p.Expect(p.texts("option")).To(ContainElements("All suites (2)", "known (0)", "repair (2)"))
			p.Expect(p.texts("td a")).To(HaveExactElements("repair-02/disk-pressure", "repair-02/disk-pressure-legacy"))
			p.Expect(p.MustInfo().URL).To(HaveSuffix("#?q=REPAIR-02%2Fdisk&hide=skipped"))
			p.MustReload().MustElement("h1")
		}
	})

	visit(t, "is as it was left", address+"#?suite=repair", func(p tab) {
		const link = `a[href="#repair-02/disk-pressure"]`
		for _, back := range []func(){
			func() { p.MustElementR("a", "All specs").MustClick() },
			func() { p.MustReload().MustElement(".chart"); p.MustEval(`() => history.back()`) },
		} {
			centred(p.MustElement(link))
			scroll, shown := p.MustEval(`() => scrollY`).Num(), p.texts("td a")
			p.Expect(scroll).To(BeNumerically(">", 0))
			p.MustElement(link).MustClick()
			p.MustElement(".chart")
			back()
			p.MustElement(link + ":focus")
			p.Expect(p.MustEval(`() => scrollY`).Num()).To(Equal(scroll))
			p.Expect(p.texts("td a")).To(And(Equal(shown), HaveEach(HavePrefix("repair-"))))
		}
	})
}

func TestAKnownBugSaysWhatIsWrong(t *testing.T) {
	address := publishStored(t, "run")
	visit(t, "with a report", address+"#known-2915", func(p tab) {
		p.Expect(p.text("h1 + p")).To(HavePrefix("Expected, but not so: Karpenter "))
		p.Expect(p.fact("What is wrong")).To(ContainSubstring("overshoot a pool's limit"))
		p.Expect(p.fact("Cause")).To(ContainSubstring("scheduler.go"))
		p.Expect(*p.MustElement(".bug a").MustAttribute("href")).To(HaveSuffix("/issues/2915"))
	})
	visit(t, "without one", publishStored(t, "unreported")+"#known-huge-budget-freezes-pool", func(p tab) {
		p.Expect(p.fact("Report")).To(Equal("There is none that we know of."))
	})
}

func TestAShardThatFailedWithAGateOff(t *testing.T) {
	r, files := stored(t, "no-repair")
	failed := r.In(report.Failed)[0]
	visit(t, "says so, and gives each reason whole", publish(t, r, files), func(p tab) {
		p.Expect(p.fact("Tested")).To(ContainSubstring("NodeRepair=false"))
		p.Expect(p.fact("Selection")).To(ContainSubstring(r.Selection.Focus))
		p.Expect(p.texts(".notice")).To(ConsistOf(HavePrefix("This is shard 1 of 2")))
		p.Expect(p.texts(".why")).To(ContainElement(failed.Reason))
		p.Expect(p.readable(centred(p.MustElement(".why")))).To(BeTrue())

		p.MustElement("td a").MustClick()
		p.MustElement(".blamed")
		p.Expect(p.texts(".notice")).To(ConsistOf(HavePrefix("This is shard 1 of 2")))
		p.Expect(p.texts(".before li")).To(ContainElement(ContainSubstring("is unhealthy")))
		p.Expect(p.text(".before li:last-child")).To(HaveSuffix("The spec failed"), "clean-up is no part of it")
		p.Expect(p.texts(".claim.named .label")).To(ConsistOf(Satisfy(func(name string) bool { return strings.Contains(failed.Reason, name) })))
	})
}

func TestWhatAVerdictWouldHideIsSaid(t *testing.T) {
	address := publishStored(t, "interrupted")
	for name, fragment := range map[string]string{"an interrupted run": "", "a spec of that run": "#repair-02/disk-pressure"} {
		visit(t, name, address+fragment, func(p tab) {
			p.Expect(p.text(".notice")).To(MatchRegexp(`^The run was interrupted, and has no verdict on \d+ of its \d+ specs`))
			p.Expect(p.readable(p.MustElement(".notice"))).To(BeTrue())
		})
	}

	// These take another provider, and a Karpenter with the bug fixed.
	r, files := stored(t, "run")
	r.Specs[0].NotJudged = map[string]string{"one-launch": "the provider has no call log"}
	r.Specs[0].State, r.Specs[0].SeemsFixed = report.Passed, true
	visit(t, "a spec's own view", publish(t, r, files)+"#"+r.Specs[0].Title(), func(p tab) {
		p.Expect(p.texts(".notice")).To(HaveExactElements(
			HavePrefix("The bug seems fixed"), "The invariant one-launch was not judged: the provider has no call log."))
	})
}

func TestARehearsal(t *testing.T) {
	r, files := stored(t, "rehearsal")
	printed := strings.Join(strings.Fields(r.Summary("")), " ")
	visit(t, "has the printed figures, and one origin of time", publish(t, r, files), func(p tab) {
		p.Expect(p.fact("Nodes replaced")).To(Equal("0; deleted, and still draining: 1"))
		p.Expect(p.text(".notice")).To(Equal(r.Headline()))
		for _, name := range []string{"Nodes", "Nodes replaced", "Pods evicted", "Cost", "Converged"} {
			p.Expect(printed).To(ContainSubstring(name + ": " + p.fact(name)))
		}
		p.Expect(printed).To(ContainSubstring(strings.Join(p.texts("section:first-of-type td"), " ")))

		edit, _ := lo.Find(r.Rehearsal.Steps, func(s report.Step) bool { return s.Edit })
		at := report.Span(edit.At)
		p.Expect(printed).To(ContainSubstring("at " + at + ", " + edit.Name))
		p.MustElement(fmt.Sprintf(`.mark[title="%s: applying %s"]`, at, edit.Name))
		drifted := p.MustElement(`.phase[title*="Drifted"]`).MustEval(`() => Number(this.dataset.at)`).Num()
		p.Expect(drifted).To(BeNumerically("~", edit.At+15, 15), "the history has the same origin")
		p.Expect(p.texts(".claim.named")).To(HaveLen(1), "the failure names its Node")
		p.Expect(p.texts("th")).To(ContainElements("Before", "After "+edit.Name))
	})
	visit(t, "of version 1 opens without its history", publish(t, lo.Must(report.Read("../testdata/v1-rehearsal")), fstest.MapFS{}), func(p tab) {
		p.Expect(p.texts("td, li")).To(ContainElements("66% (2 of 3)", "wants no pods", "breaker", "Drifted: NodeClassDrifted", "a <b>budget</b>"))
		p.MustElement(".chart svg")
	})
}

func TestTextStaysText(t *testing.T) {
	const hostile = `</script><!--<img src=x onerror="document.title='owned'"> "a&b" 100% #1+1`
	h := history.New(nil)
	h.AddMark(history.Mark{At: start, Kind: history.Step, Text: hostile})
	lo.Must0(h.Add(start.Add(time.Second), &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: hostile, UID: "1"}}, false))
	lo.Must0(h.Add(start.Add(time.Second), &corev1.Event{Source: corev1.EventSource{Component: "karpenter"}, Reason: hostile, Message: hostile}, false))
	h.AddMark(history.Mark{At: start.Add(time.Hour), Kind: history.Failure, Text: hostile})
	address := publish(t, report.Report{Result: report.RunFailed, Error: hostile, Specs: []report.Spec{
		{ID: "drift-01", Suite: "drift", State: report.Passed, Dir: "damaged"},
		{
			ID: "repair-01", Variant: hostile, Suite: hostile, Name: hostile, State: report.Failed, Reason: hostile, Dir: "hostile", Notes: []string{hostile},
			Bug: &report.Bug{Problem: hostile}, BugReport: "javascript:alert(1)", Failure: &report.Failure{Evidence: hostile, Rerun: hostile},
		},
	}}, fstest.MapFS{
		"damaged/history.jsonl":  {Data: []byte("{\"version\":1}\n{")},
		"hostile/history.jsonl":  saved(h),
		"hostile/controller.log": {Data: lo.Must(json.Marshal(map[string]string{"time": "2030-01-01T00:00:01Z", "message": hostile}))},
	})

	visit(t, "in a link, a timeline and a log", address, func(p tab) {
		p.MustElement("td a").MustClick() // failures come first
		p.MustElement(".chart")
		centred(p.MustReload().MustElement(".claim button")).MustClick()
		p.Expect(p.text("h1")).To(HavePrefix("repair-01/" + hostile))
		p.Expect(p.text(".moment details[open] pre")).To(HavePrefix("+ metadata.name: " + hostile))
		p.Expect(p.texts(".logs pre")).To(ConsistOf("00:00:01.0 karpenter " + hostile))
		p.Expect(p.MustElements(`img, a:not([href^="#"])`)).To(BeEmpty())
		p.Expect(p.MustEval(`() => performance.getEntriesByType("resource").filter((r) => !r.name.startsWith("data:"))`).Arr()).To(BeEmpty())
		p.Keyboard.MustType(input.Escape)
		p.MustElement(".moment[hidden]")
	})
	visit(t, "and a damaged history costs only its timeline", address+"#drift-01", func(p tab) {
		p.Expect(p.text("main")).To(ContainSubstring("No timeline: damaged/history.jsonl: the history is damaged at line 2"))
	})
}
