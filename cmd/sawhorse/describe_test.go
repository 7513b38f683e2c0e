package main

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
)

func TestANamedConditionIsNeverSwappedForAnother(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("CLUSTER_NAME", "x")
	t.Setenv("AWS_REGION", "x")
	file, err := providerfile.Load("../../examples/providers/aws.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var f providerFlags
	g.Expect(f.flagSet().Parse([]string{"--repair-condition=Sick=True/Badly"})).To(Succeed())
	g.Expect(f.describe(file)).Error().To(MatchError(ContainSubstring("Sick=True/Badly matches none")))

	alone := providerfile.File{RepairCondition: f.repair.condition}
	g.Expect(untimed(alone)).To(HaveKeyWithValue(provider.RepairsOwnCondition, ContainSubstring("--repair-toleration")))
	g.Expect(simulatedRepairs(alone)).To(ConsistOf(HaveField("Reboot", true)))

	f.repair.toleration = time.Minute
	described, err := f.describe(file)
	g.Expect(err).NotTo(HaveOccurred())
	policy, _ := described.Provider().OwnRepair(false)
	g.Expect(policy).To(And(HaveField("Reason", "Badly"), HaveField("Toleration", time.Minute)))
}
