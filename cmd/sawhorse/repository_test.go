package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
)

func TestARehearsalOfARepositoryThatLosesAPool(t *testing.T) {
	term, dir := newTerminal(t), t.ArtifactDir()
	term.run(0, "sawhorse rehearse -f cmd/sawhorse/testdata/repository/live --scenario cmd/sawhorse/testdata/repository/scenario.yaml "+
		"--for 8m --boot-time 10s --pod-start-time 0s --start 2027-03-01T09:00 --artifacts "+dir)
	answer := lo.Must(report.Read(dir)).Rehearsal
	term.Expect(answer.Workloads).To(ContainElements(
		And(HaveField("Name", "Rollout default/api"), HaveField("Lowest", And(HaveField("Ready", 0), HaveField("Of", 3))), HaveField("Recovered", true)),
		And(HaveField("Name", "DaemonSet default/agent"), HaveField("RecoverySeconds", BeZero())),
	))
	term.Expect(answer.Nodes.Replaced).To(HaveExactElements(
		And(HaveField("NodePool", "old"), HaveField("At", BeNumerically("~", 10, 8))),
		And(HaveField("NodePool", "batch"), HaveField("Reason", "Empty"), HaveField("At", BeNumerically(">", 150))),
		And(HaveField("NodePool", "new"), HaveField("At", BeNumerically(">=", 360))),
	))
}
