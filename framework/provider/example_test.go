package provider_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
)

// The more a Provider tells, the fewer specs are skipped.
func ExampleProvider() {
	acme := provider.Provider{
		Name:      "acme",
		NodeClass: provider.Manifest("testdata/nodeclass.yaml"),
		Zones:     []string{"east", "west", "north"},
		Repairs:   []provider.RepairPolicy{{Condition: "NetworkBroken", Status: corev1.ConditionTrue, Toleration: 10 * time.Minute}},
		Timeouts:  provider.Timeouts{Provision: 5 * time.Minute},
	}
	fmt.Println(acme.Lacks(provider.ThreeZones, provider.RepairsOwnCondition, provider.Spot, provider.Injects(fault.Vanishes)))
	// Output: [spot injects:Vanishes]
}
