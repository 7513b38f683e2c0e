package launch

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/internal/providerfile"
	"github.com/karpenter-sawhorse/sawhorse/internal/selection"
)

func TestANamedConditionIsNeverSwappedForAnother(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("CLUSTER_NAME", "x")
	t.Setenv("AWS_REGION", "x")
	file, err := providerfile.Load("../../../examples/providers/aws.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	flags := providerfile.Overrides{RepairCondition: providerfile.Condition{Type: "Sick", Status: "True", Reason: "Badly"}}
	refused, policies := MatchError(ContainSubstring("Sick=True/Badly matches none")), []provider.RepairPolicy{{Condition: "StorageReady", Status: "False"}}
	described, err := flags.Resolve(file)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(assumeRepairs(&described, &selection.Rules{Provider: provider.Provider{Repairs: policies}})).To(refused, "with its cloud's policies")
	file.Repairs = []providerfile.Repair{providerfile.RepairOf(policies[0])}
	g.Expect(flags.Resolve(file)).Error().To(refused, "with the file's")

	alone := providerfile.File{RepairCondition: flags.RepairCondition}
	g.Expect(alone.MissingTolerations()).To(HaveKeyWithValue(provider.RepairsOwnCondition, ContainSubstring("--repair-toleration")))
	g.Expect(simulatedRepairs(alone)).To(ConsistOf(HaveField("Reboot", true)))

	flags.RepairToleration = time.Minute
	described, err = flags.Resolve(file)
	g.Expect(err).NotTo(HaveOccurred())
	policy, _ := described.Provider().OwnRepair(false)
	g.Expect(policy).To(And(HaveField("Reason", "Badly"), HaveField("Toleration", time.Minute)))
}
