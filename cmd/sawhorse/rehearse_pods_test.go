package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func TestARehearsalsPodsTakeTheirTimeAndTheirRoom(t *testing.T) {
	term, dir := newTerminal(t), t.ArtifactDir()
	term.run(1, "sawhorse rehearse -f cmd/sawhorse/testdata/slow-pods.yaml --scenario cmd/sawhorse/testdata/slow-pods-scenario.yaml "+
		"--for 6m --boot-time 10s --pod-start-time 0s --artifacts "+dir)
	answer := lo.Must(report.Read(dir)).Rehearsal
	for name, seconds := range map[string]float64{"Deployment default/warms-up": 70, "Deployment default/on-probation": 100, "StatefulSet default/flushes": 130} {
		term.Expect(answer.Workloads).To(ContainElement(And(
			HaveField("Name", name), HaveField("RecoverySeconds", And(BeNumerically(">", seconds-2), BeNumerically("<", seconds+20))),
		)))
	}
	term.Expect(answer.Failures).To(ConsistOf(MatchRegexp("DaemonSet default/agent never had all its pods, and ended with 0 of 1")))
}
