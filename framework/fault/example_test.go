package fault_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/fault"
)

func ExampleCausing() {
	fmt.Println(fault.Causing(corev1.NodeReady, corev1.ConditionUnknown).Type, fault.Causing("NetworkBroken", corev1.ConditionTrue).Type)
	// Output: Silent NodeCondition
}
