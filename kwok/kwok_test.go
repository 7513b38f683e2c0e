package kwok_test

import (
	"os"
	"reflect"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

func TestProviderDescribesItselfWithoutACluster(t *testing.T) {
	g := NewWithT(t)
	cloud := lo.Must(kwok.Provider(kwok.Options{}))
	g.Expect(cloud.Instances).To(BeNil())
	g.Expect(cloud.Calls).To(BeNil())
	for field, value := range reflect.ValueOf(cloud.Details).Fields() {
		g.Expect(value.IsZero()).To(BeFalse(), field.Name)
	}
	g.Expect(cloud.Lacks(provider.Reboots, provider.RepairsOwnCondition, provider.Repairs("DiskPressure", "True"))).To(BeEmpty())
}

func TestControllerEnv(t *testing.T) {
	g := NewWithT(t)
	g.Expect(kwok.ControllerEnv(provider.Settings{})).To(ConsistOf("FEATURE_GATES=NodeRepair=true"))
	g.Expect(kwok.ControllerEnv(provider.Settings{
		FeatureGates: map[string]bool{"NodeRepair": false, "StaticCapacity": true},
		Flags:        map[string]string{"legacy-node-repair": "true"},
		Repairs:      kwok.RepairPolicies(true)[:1],
	})).To(ConsistOf(
		"FEATURE_GATES=NodeRepair=false,StaticCapacity=true", "LEGACY_NODE_REPAIR=true",
		`REPAIR_POLICIES=[{"condition":"Ready","status":"False","toleration":90000000000,"drainBound":0}]`,
	))
	for flag, complaint := range map[string]string{"legacy-repair": "it has batch-idle-duration", "batch-max-duration": "cannot be", "feature-gates": "FeatureGates"} {
		_, err := kwok.ControllerEnv(provider.Settings{Flags: map[string]string{flag: "yes"}})
		g.Expect(err).To(MatchError(ContainSubstring(complaint)))
	}
}

func TestEveryFaultIsAdmittedAndDocumented(t *testing.T) {
	g := NewWithT(t)
	spec := lo.Must(fault.CRD()).Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	admitted := lo.Map(spec.Properties["type"].Enum, func(value apiextensionsv1.JSON, _ int) string { return string(value.Raw) })
	g.Expect(admitted).To(ConsistOf(lo.Map(fault.Types(), func(info fault.TypeInfo, _ int) string { return `"` + string(info.Type) + `"` })))

	reference := string(lo.Must(os.ReadFile("../docs/faults.md")))
	for _, info := range fault.Types() {
		g.Expect(reference).To(ContainSubstring("| `%s` |", info.Type))
	}
}
