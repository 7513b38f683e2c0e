package provider

import (
	"context"
	"reflect"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func TestASkipNamesTheFieldToSet(t *testing.T) {
	for need, want := range map[Capability]string{
		Spot:                       "[spot]; set spot in Provider.Supports (capabilities in a provider file)",
		Drift:                      "[drift]; set Provider.Details.DriftNodeClass (details.driftPatch in a provider file)",
		LogsCalls:                  "[logs-calls]; set Provider.Calls in Go",
		Injects(fault.Interrupted): "[injects:Interrupted]; set Provider.Injectors[fault.Interrupted] in Go",
		Injects(fault.APIError):    "[injects:APIError]; set APIError, if the cluster acts on such a Fault, in Provider.Faults in Go",
		Repairs("Ready", "False"):  "[repairs:Ready=False]; set a policy for Ready=False in Provider.Repairs (repairs in a provider file)",
	} {
		NewWithT(t).Expect(Provider{Name: "acme"}.Explain([]Capability{need})).To(Equal("the provider acme lacks " + want))
	}
}

func TestTheFieldsThatSkipsNameExist(t *testing.T) {
	for need, f := range fields {
		within := reflect.TypeFor[Provider]()
		for name := range strings.SplitSeq(f.inGo, ".") {
			found, exists := within.FieldByName(name)
			NewWithT(t).Expect(exists).To(BeTrue(), "%s names %s", need, f.inGo)
			within = found.Type
		}
	}
}

func TestAnInjectorGivesItsCapability(t *testing.T) {
	acme := Provider{Injectors: map[fault.Type]Injector{
		fault.Interrupted: func(context.Context, fault.Spec, []*corev1.Node) (func(context.Context) error, error) {
			return nil, nil
		},
	}}
	NewWithT(t).Expect(acme.Lacks(Injects(fault.Interrupted), Injects(fault.Vanishes))).To(ConsistOf(Injects(fault.Vanishes)))
}
