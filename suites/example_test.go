package suites_test

import (
	"fmt"
	"testing"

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
