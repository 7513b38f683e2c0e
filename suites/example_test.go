package suites_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-sawhorse/sawhorse/framework"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/suites"
)

func ExampleAll() {
	for _, spec := range suites.All() {
		if spec.Key() == "repair-10" {
			fmt.Println("Karpenter", spec.Name)
		}
	}
	// Output: Karpenter spares a node for as long as it is annotated do-not-repair, and says why
}

func ExampleRun() {
	_ = func(t *testing.T) { // the body of a test, such as TestKarpenter
		acme := provider.Provider{Name: "acme", NodeClass: provider.Manifest("testdata/nodeclass.yaml")}
		suites.Run(t, acme, suites.Options{Context: "acme-e2e", Labels: "smoke"})
	}
}

// A provider file and Go can describe one cloud together.
func ExampleLoad() {
	_ = func(t *testing.T) {
		acme, options, err := suites.Load("testdata/provider.yaml")
		if err != nil {
			t.Fatal(err)
		}
		options.Labels = "smoke"
		suites.Run(t, acme, options)
	}
}

// These are declarations at the top of a file in a Ginkgo suite.
func ExampleTarget() {
	var acme = suites.Target{
		Provider: provider.Provider{Name: "acme", NodeClass: provider.Manifest("testdata/nodeclass.yaml")},
		Options:  suites.Options{Context: "acme-e2e"},
	}

	var _ = acme.Describe()

	var _ = It("launches a node for a pod", Serial, func(ctx SpecContext) {
		ctx, sim := acme.Sandbox(ctx, framework.Spec{MaxNodes: 1})
		Expect(sim.Deploy(ctx, sim.NodePool(ctx)).AwaitReady(ctx)).To(HaveLen(1))
	})
}
