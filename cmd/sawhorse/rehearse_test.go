package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func TestARehearsalRefusesBadUsageBeforeAnythingIsTouched(t *testing.T) {
	shop := "-f " + lo.Must(filepath.Abs("../../examples/shop.yaml"))
	edit := lo.Must(filepath.Abs("testdata/new-image.yaml"))
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"":                                    "with -f FILE",
		"-f nowhere.yaml":                     "nowhere.yaml: no such file",
		"-f " + edit:                          "no NodePool",
		"-f - --then -":                       "only once",
		"--print-scenario calm":               "built-in ones are .*quiet",
		shop + " --scenario zone-outgae":      "built-in ones are .*zone-outage, and no file",
		shop + " --scenario " + edit:          "kind: Scenario",
		shop + " --then " + os.DevNull:        "has no manifest",
		shop + " --for 0":                     "from 1m",
		shop + " --start tomorrow":            "such as 2027-01-09",
		shop + " --min-availability 101":      "from 0% to 100%",
		shop + " --min-availability NaN":      "from 0% to 100%",
		shop + " --min-availability 0.9":      `write 90% or 0\.9%`,
		shop + " --max-recovery -1s":          "such as 10m",
		shop + " --boot-time -1s":             "from 0s",
		shop + " --cloud gcp":                 "one of .*azure",
		shop + " --reserved-enis -1":          "whole number",
		shop + " --feature-gates Nope=true":   "unknown feature gate",
		shop + " --preference-policy Maybe":   "PREFERENCE_POLICY",
		shop + " -- --no-such-flag":           "no-such-flag",
		shop + " --provider " + edit:          "provider file",
		shop + " --instance-types types.json": "types.json: no such file",
	} {
		g := NewWithT(t)
		status, output := sawhorse(t, strings.Fields("rehearse "+args)...)
		g.Expect(output).To(MatchRegexp(want), args)
		g.Expect(status).To(Equal(2), args)
		g.Expect(os.ReadDir(".")).To(BeEmpty())
	}
}

func TestTheRehearsalInTheREADME(t *testing.T) {
	term := newTerminal(t)
	shown := regexp.MustCompile("(?s)## Rehearse [^\n]*\n.*?```console\n\\$ (.*?)\n(.*?)```").FindStringSubmatch(string(lo.Must(os.ReadFile("README.md"))))
	term.Expect(shown).NotTo(BeEmpty())
	dir := t.ArtifactDir() // or it would replace the results in the checkout
	output := term.run(1, shown[1]+" --artifacts "+dir)

	// Figures differ from run to run, and ... stands for what the README leaves out.
	figures := regexp.MustCompile(`([0-9]+[hms])+|[0-9]+(\.[0-9]+)?`)
	plain := func(text string) string {
		return strings.Join(strings.Fields(figures.ReplaceAllString(text, "_")), " ")
	}
	for line := range strings.Lines(shown[2]) {
		for part := range strings.SplitSeq(line, "...") {
			term.Expect(plain(output)).To(ContainSubstring(plain(part)))
		}
	}
	answer := lo.Must(report.Read(dir)).Rehearsal
	term.Expect(answer.Workloads).To(ContainElement(And(
		HaveField("Name", "Deployment default/web"), HaveField("Lowest", HaveField("Ready", 4)), HaveField("Recovered", true),
	)))
	term.Expect(answer.Cost.PerHourAtStart).To(BeNumerically("~", 0.55, 0.1))
	term.Expect(answer.Converged).To(BeTrue())
}

func TestARehearsalOfSeveralCloudsWithAnEdit(t *testing.T) {
	term, dir := newTerminal(t), t.ArtifactDir()
	output := term.run(1, "sawhorse rehearse -f - --then cmd/sawhorse/testdata/new-image.yaml --for 2m --boot-time 10s --pod-start-time 0s "+
		"--start 2024-02-29T12:00 --seed 7 --preference-policy Ignore --artifacts "+dir+" <cmd/sawhorse/testdata/clouds.yaml")
	term.Expect(output).To(And(
		ContainSubstring("--preference-policy=Ignore"), ContainSubstring("--seed=7 --start=2024-02-29T12:00:00Z"), ContainSubstring("counts are approximate"),
	))
	answer := lo.Must(report.Read(dir)).Rehearsal
	term.Expect(answer.Start.Format(time.DateOnly)).To(Equal("2024-02-29"))
	term.Expect(answer.Warnings).To(ContainElements(
		ContainSubstring("NodePool gpu, spec.limits.cpus"), ContainSubstring("consolidatoinPolicy"), ContainSubstring("reservations of NodePool gpu"),
	))
	term.Expect(answer.Failures).To(ConsistOf(MatchRegexp("closed/refused never had.*exceeded quota"), MatchRegexp("default/huge never had.*Karpenter says")))
	term.Expect(answer.Workloads).To(HaveLen(6))
	term.Expect(answer.Nodes.AtStart).To(Equal(3))
	term.Expect(answer.Nodes.Replaced).To(ConsistOf(And(HaveField("NodePool", "azure"), HaveField("Detail", "NodeClassDrifted"))))
	term.Expect(answer.Steps).To(ConsistOf(HaveField("Effect", HavePrefix("1 node drifted and 1 of them went"))))
	term.Expect(answer.Cost).To(BeNil())
}

func TestARehearsalGoesAsOnAWS(t *testing.T) {
	term, dir := newTerminal(t), t.ArtifactDir()
	output := term.run(0, "sawhorse rehearse -f cmd/sawhorse/testdata/on-aws.yaml --scenario cmd/sawhorse/testdata/dead-host.yaml --for 6m "+
		"--boot-time 10s --pod-start-time 0s --max-recovery 5m --artifacts "+dir)
	term.Expect(output).To(And(ContainSubstring("NodeRepair=false"), MatchRegexp(`Zones: +eu-central-1b\n`)))
	nodes := lo.Must(report.Read(dir)).Rehearsal.Nodes
	term.Expect(nodes.Types).To(Equal(map[string]int{"c6g.large": 1}))
	term.Expect(nodes.Replaced).To(ConsistOf(And(HaveField("Reason", "HostFailed"), HaveField("At", BeNumerically("~", 200, 15)))),
		"the host goes three minutes after it died, past the PDB and the budget")
	term.Expect(nodes.FailedLaunches).To(BeZero(), "one launch gets past the type that is sold out")
	term.Expect(nodes.AtEnd).To(Equal(2), "the edit allows two pods to a node")
}

func TestAnInterruptedRehearsalLeavesItsReportAndNoProcess(t *testing.T) {
	term, dir := newTerminal(t), t.ArtifactDir()
	running := lo.Must(gexec.Start(exec.Command(term.program, "rehearse", "-f", "examples/tour.yaml", "--for", "700h", "--artifacts", dir), t.Output(), t.Output()))
	defer running.Kill()
	term.Eventually(running.Err).WithTimeout(10 * time.Minute).Should(gbytes.Say("injecting the fault"))
	_, family := term.owner()
	term.Eventually(running.Interrupt()).WithTimeout(2 * time.Minute).Should(gexec.Exit(130))
	awaitEnd(term.WithT, family)
	result := lo.Must(report.Read(dir))
	term.Expect(result.Result).To(Equal(report.RunPartial))
	term.Expect(result.Rehearsal.Workloads).To(ConsistOf(HaveField("Lowest", HaveField("Of", 2))))
	term.Expect(filepath.Join(dir, report.HTMLFile)).To(BeARegularFile())
}
