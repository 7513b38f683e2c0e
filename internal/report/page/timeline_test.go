package page_test

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/history"
	"github.com/karpenter-sawhorse/sawhorse/internal/invariant"
	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

// manyNodes is a spec with more nodes than a window has room for.
const manyNodes = "scale-01"

func historyOf(files fs.FS, dir string) *history.History {
	file := lo.Must(files.Open(dir + "/history.jsonl"))
	defer file.Close()
	return lo.Must(history.Read(file))
}

func TestATimeline(t *testing.T) {
	r, files := stored(t, "run")
	address := publish(t, r, files)

	small := historyOf(files, "specs/repair-02_disk-pressure")
	readyAgain := small.Pods().Named(lo.LastOrEmpty(small.Pods().Ever()).Name).First("", history.Serving).At.Sub(small.Marks()[0].At)
	visit(t, "shows at a glance when the pod was Ready again", address+"#repair-02/disk-pressure", func(p tab) {
		words := centred(p.MustElement(`[data-key=Recovery] span`))
		p.Expect(words.MustText()).To(Equal("Ready again at " + report.Span(readyAgain.Seconds())))
		p.Expect(p.readable(words)).To(BeTrue())
		p.Expect(p.text(".stage")).To(Equal("clean-up"))
		drains, cleanUp := p.MustElements(".claim .draining"), p.MustElement(".aside").MustShape().Box().X
		p.Expect(drains.First().MustShape().Box().X).To(BeNumerically("<", cleanUp), "the repair is part of the spec")
		p.Expect(drains.Last().MustShape().Box().X).To(BeNumerically(">=", cleanUp), "the replacement's removal is not")
	})

	machines := historyOf(files, "specs/"+manyNodes).Machines()
	visit(t, "reaches every node, and keeps the details in view", address+"#"+manyNodes, func(p tab) {
		p.Expect(len(machines)).To(BeNumerically(">", 15))
		p.MustElement(".claim")
		p.Expect(p.texts(".claim .label")).To(Equal(lo.Map(machines, func(m history.Machine, _ int) string { return m.Name })))
		for _, m := range []history.Machine{lo.LastOrEmpty(machines), machines[0]} {
			phase := p.MustElement(fmt.Sprintf(`[data-key=%q] .ready`, m.Name))
			phase.MustFocus().MustType(input.Enter)
			p.Expect(p.readable(p.MustElementR(".moment .item", m.Name+" is ready"))).To(BeTrue())
			p.Expect(p.readable(p.MustElement(fmt.Sprintf(`[data-key=%q] .label`, m.Name)))).To(BeTrue(), "the details cover what was picked")
		}
	})

	visit(t, "zooms by button, by key and by dragging", address+"#"+manyNodes, func(p tab) {
		p.MustElement(".claim")
		p.MustElementR("label", "Shrink").MustClick()
		seconds := func() float64 {
			from, to, _ := strings.Cut(p.text(".in-view"), " to ")
			return (lo.Must(time.ParseDuration(to)) - lo.Must(time.ParseDuration(from))).Seconds()
		}
		all := seconds()
		p.MustElement(`[aria-label="Zoom in"]`).MustClick()
		p.Expect(seconds()).To(BeNumerically("~", all/2, 1.5))
		p.MustElement(".claim button").MustFocus()
		p.Keyboard.MustType(input.Equal)
		p.Expect(seconds()).To(BeNumerically("~", all/4, 1.5))
		p.MustElement(".claim button:focus")
		p.MustElement("input[type=range]").MustType(input.Home)
		p.Expect(p.text(".in-view")).To(HavePrefix("0s to"))

		p.MustElementR("button", "^All$").MustClick()
		box := centred(p.MustElement(".graph .track")).MustShape().Box()
		p.Mouse.MustMoveTo(box.X+box.Width/3, box.Y+20).MustDown("left").MustMoveTo(box.X+box.Width*2/3, box.Y+20).MustUp("left")
		p.Expect(seconds()).To(BeNumerically("~", all/3, 1.5+all/100))
	})
}

// known-2915 breaks an invariant on purpose. Judged without that excuse, it is a real failure of a rule.
func TestAFailureOpensAtTheBrokenRule(t *testing.T) {
	r, files := stored(t, "run")
	_, i, _ := lo.FindIndexOf(r.Specs, func(s report.Spec) bool { return s.ID == "known-2915" })
	broken := strings.Join(invariant.Broken(invariant.Judge(invariant.Evidence{History: historyOf(files, r.Specs[i].Dir)}), nil), "\n")
	r.Specs[i].State, r.Specs[i].Bug, r.Specs[i].Reason, r.Specs[i].Failure = report.Failed, nil, broken, &report.Failure{Cause: broken}
	when := regexp.MustCompile(`\d\d:\d\d:\d\d`).FindString(broken)

	visit(t, "with its objects and moments", publish(t, r, files)+"#known-2915", func(p tab) {
		p.Expect(p.text(".reason")).To(HavePrefix("Invariant within-limits is broken"))
		p.Expect(p.readable(p.MustElement(".reason"))).To(BeTrue())
		p.MustElement(".claim.named")
		for _, name := range p.texts(".claim .label") {
			p.Expect(lo.Contains(p.texts(".claim.named .label"), name)).To(Equal(strings.Contains(broken, name)), name)
		}
		p.Expect(lo.LastOrEmpty(p.texts(".before time"))).To(Equal(when))
		centred(p.MustElement(`[data-key=Failure] .mark`)).MustClick()
		p.Expect(p.text(".moment h2")).To(ContainSubstring(when))
	})
}

// fleet makes up a history in which each node, in pools of ten, is launched with some pods and then replaced.
func fleet(nodes, podsEach int) *history.History {
	h := history.New(nil)
	h.AddMark(history.Mark{At: start, Kind: history.Began})
	pods := map[int][]*corev1.Pod{}
	for i := range 2 * nodes {
		name, born := fmt.Sprintf("node-%d", i), start.Add(time.Duration(i)*time.Second)
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), Labels: map[string]string{karpv1.NodePoolLabelKey: fmt.Sprint("pool-", i%nodes/10)},
		}}
		for step, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
			claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{Type: condition, Status: metav1.ConditionTrue})
			lo.Must0(h.Add(born.Add(time.Duration(step)*300*time.Millisecond), claim.DeepCopy(), false))
		}
		for n := range podsEach {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("pod-%d-%d", i, n), UID: types.UID(fmt.Sprint(name, "-", n))}}
			lo.Must0(h.Add(born, pod.DeepCopy(), false))
			pod.Spec.NodeName, pod.Status.Phase = name, corev1.PodRunning
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			lo.Must0(h.Add(born, pod, false))
			pods[i] = append(pods[i], pod)
		}
		if i >= nodes {
			old := h.Machine(fmt.Sprint("node-", i-nodes))
			lo.Must0(h.Add(born.Add(900*time.Millisecond), old.Claim(), true))
			for _, pod := range pods[i-nodes] {
				lo.Must0(h.Add(born, pod, true))
			}
		}
	}
	h.AddMark(history.Mark{At: start.Add(time.Hour), Kind: history.Ended})
	return h
}

func publishFleet(t testing.TB, podsEach int) string {
	r := report.Report{Result: report.RunPassed, Specs: []report.Spec{{ID: "scale-01", State: report.Passed, Dir: "scale"}}}
	return publish(t, r, fstest.MapFS{"scale/history.jsonl": saved(fleet(1000, podsEach))}) + "#scale-01"
}

func TestAThousandNodes(t *testing.T) {
	visit(t, "are counts that open into pools and nodes", publishFleet(t, 0), func(p tab) {
		p.Expect(p.text(".fleet small")).To(MatchRegexp(`^max 1,00[01]$`))
		p.Expect(p.MustElements(".claim, .pool")).To(BeEmpty())
		p.MustElement(".fleet .toggle").MustFocus()
		p.Keyboard.MustType(input.Enter)
		p.Expect(p.texts(".pool .toggle")).To(HaveLen(100))
		p.Keyboard.MustType(input.ArrowDown, input.ArrowDown, input.Enter)
		p.Expect(p.texts(".claim .label")).To(And(HaveLen(20), ContainElements("node-10", "node-1019")))
		p.Keyboard.MustType(input.ArrowDown, input.End, input.ArrowLeft, input.Enter)
		p.Expect(p.text(".moment .item")).To(ContainSubstring("node-10 is ready for 16m40s"))
		p.Expect(p.MustElements(`.rows [tabindex="0"]`)).To(HaveLen(1))

		p.MustElement(".chart input[type=search]").MustInput("node-1999")
		p.Expect(p.texts(".claim .label")).To(HaveExactElements("node-1999"))
	})
}

// BenchmarkOpening gives the time from the request until the list or the timeline is on the screen, and the CPU
// time that the tab's process has used by then. SAWHORSE_PAGE names a report.html of your own.
func BenchmarkOpening(b *testing.B) {
	measure := func(name, address, ready string) {
		b.Run(name, func(b *testing.B) {
			cpu := 0.0
			for b.Loop() {
				p := browser().MustPage().MustSetViewport(1280, 720, 1, false)
				p.MustNavigate(address).MustEval(`(ready) => new Promise(function poll(done) {
					requestAnimationFrame(() => document.querySelector(ready) ? setTimeout(done) : poll(done));
				})`, ready)
				lo.Must0(proto.PerformanceEnable{}.Call(p))
				metrics := lo.Must(proto.PerformanceGetMetrics{}.Call(p)).Metrics
				used, _ := lo.Find(metrics, func(m *proto.PerformanceMetric) bool { return m.Name == "ProcessTime" })
				cpu += used.Value
				p.MustClose()
			}
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
		})
	}
	fleet := publishFleet(b, 10)
	browser()
	measure("1,000 nodes", fleet, ".fleet svg")
	if own := os.Getenv("SAWHORSE_PAGE"); own != "" {
		measure("your run", "file://"+own, "td a")
	}
}
