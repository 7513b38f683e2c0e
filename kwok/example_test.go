package kwok_test

import (
	"fmt"

	"github.com/samber/lo"

	"github.com/karpenter-sawhorse/sawhorse/framework/provider"
	"github.com/karpenter-sawhorse/sawhorse/kwok"
)

// With a Config in its Options, the provider can also look up the fake cloud's instances.
func ExampleProvider() {
	cloud := lo.Must(kwok.Provider(kwok.Options{}))
	fmt.Println(cloud.Sizes.Small, cloud.Lacks(provider.Spot, provider.FindsInstances))
	// Output: c-2x-amd64-linux [finds-instances]
}

func ExampleRepairPolicies() {
	policy := kwok.RepairPolicies(false)[0]
	fmt.Println(policy.Condition, policy.Status, policy.Toleration)
	// Output: Ready False 10m0s
}

func ExampleControllerEnv() {
	fmt.Println(kwok.ControllerEnv(provider.Settings{Flags: map[string]string{"log-level": "debug"}}))
	// Output: [FEATURE_GATES=NodeRepair=true LOG_LEVEL=debug] <nil>
}

func ExampleCRDs() {
	for _, crd := range lo.Must(kwok.CRDs()) {
		fmt.Println(crd.Spec.Names.Kind)
	}
	// Output:
	// Fault
	// KWOKNodeClass
	// Instance
}

func ExampleManifests() {
	for _, object := range lo.Must(kwok.Manifests("example.com/sawhorse:1")) {
		if object.GetKind() == "Deployment" {
			fmt.Println(object.GetName())
		}
	}
	// Output:
	// karpenter
	// sawhorse-cloud
}
