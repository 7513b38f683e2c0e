package nodepool_test

import (
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-sawhorse/sawhorse/framework/nodepool"
)

// Options are for Sandbox.NodePool and Pool.Edit. A later one replaces an earlier one of its kind.
func Example() {
	pool := &karpv1.NodePool{}
	for _, option := range []nodepool.Option{nodepool.CapacityTypes("on-demand"), nodepool.CapacityTypes("spot"), nodepool.Budget("50%")} {
		option(pool)
	}
	fmt.Println(pool.Spec.Template.Spec.Requirements[0].Values, pool.Spec.Disruption.Budgets[0].Nodes)
	// Output: [spot] 50%
}
