package report

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestARehearsalOfVersion1IsReadAndTold(t *testing.T) {
	g := NewWithT(t)
	r, err := Read("testdata/v1-rehearsal")
	g.Expect(err).NotTo(HaveOccurred())
	text := strings.Join(strings.Fields(r.Rehearsal.Heading()+r.Summary("out")), " ")
	for _, told := range []string{
		"Rehearsing zone-outage for 1h from Sat 2027-01-09 02:00 UTC Node boot time: 1m Substituted: a class Ignored: a Service",
		"default/web 66% (2 of 3) 10m10s 2 1 Deployment default/idle wants no pods - 0 0",
		"1, of which 1 hit nothing (1 Interrupted)",
		"3 at the start (3 m5.large), 4 at the peak",
		"1 (1 Drifted: NodeClassDrifted); launches that failed: 5",
		"0.31 in all", "1 of 2 held", "at 30m, ami.yaml: 1 node drifted",
		"[breaker] Node shop-2, from 1m30s for 10m: it has tripped Failures: web fell",
		"The rehearsal failed, with 1 warning above",
	} {
		g.Expect(text).To(ContainSubstring(told))
	}
}

func TestAnAnswerLeadsWithItsHeadlineAndKeepsTextAsText(t *testing.T) {
	g := NewWithT(t)
	r, err := Read("testdata/v1-rehearsal")
	g.Expect(err).NotTo(HaveOccurred())
	r.Rehearsal.Headline = "Pod <img>\n# fell."
	r.Rehearsal.Outages = []Outage{{At: 60, Seconds: 90, Workload: "Pod a", Lowest: Level{Of: 1}, Reason: "its node went\n</details>", Wait: "it waited"}}
	g.Expect(r.Summary("")).To(MatchRegexp(`^\nIn short:\n +Pod <img>\n +# fell. Mind the 1 warning too.\n`))
	g.Expect(r.Markdown()).To(And(
		ContainSubstring("\n\nPod \\<img\\> # fell."),
		MatchRegexp(`\n {4,}Pod a, from 1m for 1m30s, down to 0% \(0 of 1\): its node went\n {4,}</details>; then it waited\n`),
	))

	r.Interrupted, r.Rehearsal.Unfinished, r.Rehearsal.Converged = true, true, false
	g.Expect(r.Summary("")).To(And(HavePrefix("\nIn short:\n    The rehearsal was interrupted"), MatchRegexp(`Converged: +unknown`)))
}
